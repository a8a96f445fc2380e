"""A model on an OpenAI-compatible server: from a request to a whole reply."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from reflexgrad_agents.models.billing import Bill
from reflexgrad_agents.models.chat import Chat, encodable
from reflexgrad_agents.models.hosted.address import find_address
from reflexgrad_agents.models.hosted.completion import Completion
from reflexgrad_agents.models.hosted.errors import OVERFLOW_REMEDY, Flagged
from reflexgrad_agents.models.hosted.negotiation import Negotiator
from reflexgrad_agents.models.hosted.parameters import LIMIT, OLD_LIMIT, SCHEMA, Parameters
from reflexgrad_agents.models.hosted.ranking import ranking_prompt, read_ranking, shown_options
from reflexgrad_agents.models.hosted.schema import ListFormat, ReplyFormat, format_of, read_fields
from reflexgrad_agents.models.protocol import (
    ContextOverflow,
    EmptyReplies,
    Reply,
    Request,
    Unanswerable,
)
from reflexgrad_agents.replies import without_thinking

LIMIT_MULTIPLES = (1, 4, 16)
"""The multiples of `max_tokens` that a reply gets, as long as it is empty or cut short."""


class HostedOptions(BaseModel):
    """The keyword arguments of `load_model` for a server."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    api_key_env: str | None = Field(None, description="The environment variable with the key.")
    max_tokens: int = Field(4096, ge=1, description="Of a reply, its reasoning included.")
    structured_outputs: bool = Field(True, description="Hold replies to the prompt's form.")
    thinking: bool | None = Field(None, description="Unset: off for Qwen3, else the server's way.")
    reasoning_effort: str | None = Field(None, description="Sent as it is, such as 'low'.")
    extra_body: dict[str, Any] = Field({}, description="More fields for every request.")
    timeout: float = Field(300, gt=0, description="Seconds for one whole answer.")
    retries: int = Field(10, ge=0, description="Of a request that meets a passing fault.")
    backoff: float = Field(0.5, ge=0, description="Seconds before the first retry; then doubled.")


class HostedModel:
    """`model` on the OpenAI-compatible server at `base_url`, by default OpenAI's.

    Example:
        >>> load_model("openai/Qwen/Qwen3-8B", "http://localhost:8000/v1", max_tokens=512).name
        'openai/Qwen/Qwen3-8B'
    """

    def __init__(self, model: str, base_url: str | None, options: HostedOptions) -> None:
        from reflexgrad_agents.models.hosted.endpoint import Endpoint

        self.name, self.options, self._model = f"openai/{model}", options, model
        address = find_address(base_url, options.api_key_env)
        self.base_url = address.url
        self._endpoint = Endpoint(address, options.timeout, options.retries, options.backoff)
        required = {"model": model, **options.extra_body}
        if options.reasoning_effort:
            required["reasoning_effort"] = options.reasoning_effort
        thinks_unasked = "qwen3" in model.lower() and not options.reasoning_effort
        thinking = False if options.thinking is None and thinks_unasked else options.thinking
        self._server = Negotiator(self._endpoint, self.name, thinking, required)
        self._is_schema_ours = options.structured_outputs and SCHEMA not in options.extra_body

    def write(self, request: Request) -> Reply:
        return self._answer(request, format_of(request.prompt.form))

    def rank(self, request: Request, options: Sequence[str]) -> Reply:
        asked = replace(request, prompt=ranking_prompt(request.prompt, options))
        reply = self._answer(asked, ListFormat(shown_options(options)))
        return replace(reply, scores=read_ranking(reply.text, options))

    def identify(self) -> str:
        """What `GET /models` says is behind this name, at no cost. Empty if it does not say."""
        listed = self._endpoint.list_models()
        ours = [entry for entry in listed if entry.get("id") == self._model]
        # llama.cpp answers to any name with the one model that it lists.
        entry = next(iter(ours or (listed if len(listed) == 1 else ())), {})
        return str(entry.get("root") or entry.get("id") or "")

    def _answer(self, request: Request, wanted: ReplyFormat | None) -> Reply:
        bill = request.bill or Bill()
        try:
            completion, sent = self._complete(request, wanted, bill)
        except Unanswerable as error:
            error.tokens, error.requests = bill.tokens, bill.requests
            raise
        chat = request.prompt if isinstance(request.prompt, Chat) else None
        text = completion.text if chat else _with_stray_calls(completion)
        schema = chat.params.get(SCHEMA) if chat else sent.get(SCHEMA)
        fields, is_valid = read_fields(without_thinking(text), schema) if schema else (None, False)
        if wanted and fields:
            text = encodable(wanted.text(fields) or text)
        is_asked = not chat or request.temperature or "temperature" in chat.params
        # DeepSeek accepts a temperature, and ignores it while it thinks. Others may too.
        may_be_ignored = completion.reasoning and not completion.is_self_hosted
        return Reply(
            text,
            tokens=bill.tokens,
            retries=bill.retries,
            own_temperature=bool(is_asked and ("temperature" not in sent or may_be_ignored)),
            tool_calls=completion.tool_calls if chat else (),
            finish_reason=completion.finish_reason,
            structured=is_valid,
            requests=bill.requests,
            served_by=completion.model,
            completion=completion.body if chat else None,
        )

    def _complete(
        self, request: Request, wanted: ReplyFormat | None, bill: Bill
    ) -> tuple[Completion, Parameters]:
        given = request.prompt.params if isinstance(request.prompt, Chat) else {}
        limit = given.get(LIMIT) or given.get(OLD_LIMIT) or self.options.max_tokens
        schema = wanted.response_format() if wanted and self._is_schema_ours else None
        for multiple in LIMIT_MULTIPLES:
            completion, sent = self._server.complete(request, limit, multiple, schema, bill)
            if completion.refusal:
                raise Flagged(self._endpoint.report(f"refused to answer: {completion.refusal}"))
            _check_read_whole(request, completion)
            if _is_misplaced(completion, sent):
                completion.take_reasoning_as_answer()
            if _is_whole(request, completion, wanted):
                return completion, sent
            if not completion.reasoning:
                schema = None  # Under a grammar, some models write white space without end.
        advice = "Raise the option max_tokens, or lower reasoning_effort."
        if completion.finish_reason != "length":
            advice = "Check the server's chat template and reasoning parser, or set `thinking`."
        raise EmptyReplies(
            f"{self.name} gave {len(LIMIT_MULTIPLES)} empty replies or unfinished ones in a row; "
            f"the last one's finish_reason was {completion.finish_reason!r:.40}. {advice}"
        )


def _is_misplaced(completion: Completion, sent: Parameters) -> bool:
    """With thinking off, vLLM's Qwen3 parser files the whole answer under reasoning."""
    if completion.text.strip() or completion.tool_calls or completion.finish_reason != "stop":
        return False
    is_off = sent.get("chat_template_kwargs") == {"enable_thinking": False}
    return is_off or read_fields(completion.reasoning, sent.get(SCHEMA))[1]


def _is_whole(request: Request, completion: Completion, wanted: ReplyFormat | None) -> bool:
    prompt, is_cut = request.prompt, completion.finish_reason == "length"
    answer = without_thinking(completion.text)
    if isinstance(prompt, Chat):  # Its author sees `finish_reason`, and may end a turn in silence.
        is_turn_over = not is_cut and prompt.messages[-1]["role"] == "tool"
        return bool(answer or completion.tool_calls or is_turn_over)
    if is_cut:  # What stands before the cut may be thinking that bears no tag.
        return bool(wanted and wanted.is_answered(answer))
    return bool(answer or completion.tool_calls)


def _with_stray_calls(completion: Completion) -> str:
    """A model that was offered no tool may still put its answer in a call of one."""
    calls = (
        f'<tool_call>{{"name": {json.dumps(name)}, "arguments": {arguments or "{}"}}}</tool_call>'
        for name, arguments, _ in completion.tool_calls
    )
    return encodable("\n".join([completion.text, *calls]))


def _check_read_whole(request: Request, completion: Completion) -> None:
    """Ollama cuts a prompt to its context without a word. Only the count of tokens shows it."""
    if not completion.is_from_ollama or not completion.tokens:
        return
    # No token spans two words, or a word and the mark that closes it.
    text = f"{request.prompt.system} {request.prompt.user}"
    at_least = len(re.findall(r"(?<!\S)\w|\b[.,;:](?=\s)", text))
    if completion.tokens.input < at_least:
        raise ContextOverflow(
            f"Ollama read only {completion.tokens.input:,} tokens of a prompt that has over "
            f"{at_least:,}: see OLLAMA_CONTEXT_LENGTH. {OVERFLOW_REMEDY}"
        )
