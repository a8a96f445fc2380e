"""The SDK's clients on our transport, with a short cut for plain calls."""

from typing import Any

import httpx2
import openai
from openai.types.chat import ChatCompletion
from pydantic_core import to_jsonable_python

from reflexgrad_agents.models.client.transport import BASE_URL, ModelTransport, in_thread
from reflexgrad_agents.models.protocol import Model

_SETTINGS: dict[str, Any] = {"base_url": BASE_URL, "api_key": "unused", "max_retries": 0}


def openai_client(model: Model) -> openai.OpenAI:
    """A client whose `chat.completions` go to `model`, whatever name a call gives.

    The header `X-Role` sets a call's role, which is `actor` without it. The model does the retries.

    Example:
        >>> create = openai_client(ScriptedModel("Hello.")).chat.completions.create
        >>> completion = create(model="any", messages=[{"role": "user", "content": "Hi"}])
        >>> completion.choices[0].message.content
        'Hello.'
    """
    transport = ModelTransport(model)
    client = _Client(http_client=httpx2.Client(transport=transport, trust_env=False), **_SETTINGS)
    client.direct = transport
    return client


def async_openai_client(model: Model) -> openai.AsyncOpenAI:
    """`openai_client` for asyncio. It is bound to no event loop."""
    transport = ModelTransport(model)
    http = httpx2.AsyncClient(transport=transport, trust_env=False)
    client = _AsyncClient(http_client=http, **_SETTINGS)
    client.direct = transport
    return client


class _Client(openai.OpenAI):
    """Building an HTTP request and parsing its answer is a third of a call's CPU time."""

    direct: ModelTransport | None = None

    def post(self, path: str, **call: Any) -> Any:
        if self.direct and _is_plain(path, call):
            return _parsed(self.direct.complete(to_jsonable_python(call["body"])))
        return super().post(path, **call)


class _AsyncClient(openai.AsyncOpenAI):
    direct: ModelTransport | None = None

    async def post(self, path: str, **call: Any) -> Any:
        if self.direct and _is_plain(path, call):
            return _parsed(await in_thread(self.direct.complete, to_jsonable_python(call["body"])))
        return await super().post(path, **call)


def _is_plain(path: str, call: dict[str, Any]) -> bool:
    """Streams, parsers, headers and the client's copies take the SDK's own way."""
    is_whole = path == "/chat/completions" and call.get("cast_to") is ChatCompletion
    options = call.get("options", {}).keys() - {"security", "timeout"}
    return is_whole and not call.get("stream") and not options


def _parsed(fields: dict[str, Any]) -> ChatCompletion:
    completion = ChatCompletion.construct(**fields)
    completion._request_id = None  # The SDK documents this name as public.
    return completion
