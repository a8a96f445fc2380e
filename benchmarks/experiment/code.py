"""Fingerprints of code: a hash of all that an agent or an env can reach, and no more."""

import dis
import hashlib
import os
import re
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, partial
from importlib.util import resolve_name
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from reflexgrad_benchmarks.blame import CLIENT_LIBRARIES
from reflexgrad_benchmarks.experiment import sources
from reflexgrad_benchmarks.experiment.values import is_api_key, name_of, to_json, without_keys

_PLAIN = (str, bytes, int, float, bool, type(None), PurePath)
_MODEL_LOADERS = tuple(
    f"reflexgrad_agents.models.{name}" for name in ("loading", "hosted", "local")
)
_MODEL_LIBRARIES = {
    *CLIENT_LIBRARIES,
    *("agents", "autogen", "crewai", "dspy", "huggingface", "langchain", "langgraph", "llama"),
    *("mlx", "smolagents", "transformers", "vllm"),
}
_CALL_NO_MODEL = {
    *("annotated_types", "attr", "attrs", "gymnasium", "hypothesis", "jinja2", "networkx"),
    *("numpy", "pandas", "pydantic", "pydantic_core", "pytest", "_pytest", "regex", "rich"),
    *("scipy", "sklearn", "tqdm", "typing_extensions", "yaml", "markupsafe"),
}
_NOT_BEHAVIOUR = ("_abc", "__pydantic", "__doc__", "__firstlineno__")
MOST_FILES = 1000
MOST_BYTES = 1 << 24
"""A larger file, such as a model's weights, counts by its size and its start."""


class Code(NamedTuple):
    """`modules` are ours, and `users` the modules of a user's.

    `names_a_model` says that it reaches a library for calling models, and `may_hide_a_model` that
    it reaches one that we know nothing of.
    """

    digest: str
    modules: frozenset[str]
    users: frozenset[str]
    names_a_model: bool
    may_hide_a_model: bool


def code_of(things: Iterable[Any]) -> Code:
    """Follow classes, functions and values to everything that they name.

    Our code counts by its modules' source. A user's counts by its live objects too, since it may
    be in a notebook or a closure, and a prompt may be any value that it holds.
    """
    scan = _CodeScan(things)
    files, _ = sources.reachable(scan.user_modules - {"__main__"}, "user")
    lazy_files, lazily_imported = sources.reachable(scan.unloaded_modules, "user")
    named = scan.other_modules | lazily_imported
    ours, _ = sources.reachable([name for name in named if name.startswith(sources.OURS)], "ours")
    scan.feed(sorted((files | lazy_files | ours).items()))
    return Code(
        scan.hash.hexdigest()[:16],
        frozenset(ours),
        frozenset({*scan.user_modules, *files, *lazy_files}),
        bool(scan.user_modules) and any(map(_calls_models, named)),
        bool(scan.user_modules) and any(map(_is_unknown, named)),
    )


def digest_of(path: str | Path) -> str:
    """Of a file's content, or of a folder's files. Line endings do not count."""
    root, digest = Path(path), hashlib.sha256()
    try:
        for file in sorted(root.rglob("[!.]*"))[:MOST_FILES] if root.is_dir() else [root]:
            if "__pycache__" in file.parts or (file.exists() and not file.is_file()):
                continue
            name = "" if file == root else file.relative_to(root).as_posix()
            size = file.stat().st_size
            with file.open("rb") as stream:
                content = stream.read(min(size, MOST_BYTES)).replace(b"\r\n", b"\n")
            digest.update(name.encode(errors="replace") + content)
            digest.update(b"%d" % size if size > MOST_BYTES else b"")
    except OSError:
        return "missing"
    return digest.hexdigest()[:16]


def _calls_models(module: str) -> bool:
    family = re.split(r"[._]", module)[0]
    is_library = family in _MODEL_LIBRARIES and module != "urllib.parse"
    return is_library or module.startswith(_MODEL_LOADERS)


def _is_unknown(module: str) -> bool:
    package = module.partition(".")[0]
    if package in sys.stdlib_module_names:
        return package in ("socket", "subprocess")
    return package not in {*sources.OURS, *_CALL_NO_MODEL}


class _CodeScan:
    def __init__(self, things: Iterable[Any]) -> None:
        self.hash = hashlib.sha256()
        self.user_modules: set[str] = set()
        self.unloaded_modules: set[str] = set()
        self.other_modules: set[str] = set()
        waiting = list(things)
        # An agent that is installed from a package is a user's code all the same.
        homes = (_module_of(getattr(thing, "func", thing)) for thing in waiting[:1])
        self._packages = {home.partition(".")[0] for home in homes} - set(sources.OURS)
        self._packages -= _CALL_NO_MODEL | sys.stdlib_module_names
        self._owners: dict[str, sources.Owner] = {}
        seen = {}
        while waiting:
            thing = waiting.pop()
            if isinstance(thing, _PLAIN):
                self.feed(thing)
            elif id(thing) not in seen:
                seen[id(thing)] = thing  # Held, so that no other object gets its id.
                waiting += self._parts(thing)

    def feed(self, value: object) -> None:
        self.hash.update(without_keys(ascii(value)).encode())

    def _is_users(self, module: str) -> bool:
        package = module.partition(".")[0]
        if package not in self._owners:
            self._owners[package] = sources.owner_of(package)
        is_users = package in self._packages or self._owners[package] == "user"
        (self.user_modules if is_users else self.other_modules).add(module)
        return is_users

    def _parts(self, thing: Any) -> Iterable[Any]:
        if isinstance(thing, dict):
            return [part for pair in list(thing.items()) for part in pair]
        if isinstance(thing, list | tuple | deque):
            return list(thing)
        if isinstance(thing, set | frozenset):
            return sorted(ascii(item) for item in thing if isinstance(item, _PLAIN))
        if isinstance(thing, ModuleType):
            self._is_users(thing.__name__)
            return ()
        if isinstance(thing, partial):
            return thing.func, thing.args, to_compare(thing.keywords)
        if isinstance(thing, MethodType):
            return thing.__func__, thing.__self__
        if isinstance(thing, property | cached_property | staticmethod | classmethod):
            return [getattr(thing, name, None) for name in ("fget", "func", "__func__")]
        is_users = self._is_users(_module_of(thing))
        state: dict[str, Any] = dict(getattr(thing, "__dict__", {}))
        if isinstance(thing, type):
            own = {name: state[name] for name in state if not name.startswith(_NOT_BEHAVIOUR)}
            return (own, thing.__bases__) if is_users else thing.__bases__
        if isinstance(thing, FunctionType) and is_users:
            return list(self._function_parts(thing))
        if is_users:
            return type(thing), state
        if type(thing).__name__.endswith("Template"):  # Its text may be compiled, or nested.
            return [state]
        if isinstance(thing, np.ndarray) and not thing.dtype.hasobject:
            return thing.shape, hashlib.sha256(thing.flat[:MOST_BYTES].tobytes()).digest()
        # Such as a message, whose text counts, or a decorated function of the user's.
        texts = {str(name): it for name, it in state.items() if isinstance(it, str)}
        return [*(texts[name] for name in texts if not is_api_key(name)), state.get("__wrapped__")]

    def _function_parts(self, function: FunctionType) -> Iterator[Any]:
        yield function.__defaults__, to_compare(function.__kwdefaults__ or {})
        for cell in function.__closure__ or ():
            try:
                yield cell.cell_contents
            except ValueError:  # Not yet assigned.
                continue
        for code in _with_nested(function.__code__):
            yield code.co_code, code.co_names
            yield [value for value in code.co_consts if not isinstance(value, CodeType)]
            if not {"environ", "getenv"}.isdisjoint(code.co_names):
                yield to_json({name: os.environ[name] for name in code.co_consts if _is_set(name)})
            for value in _named(function.__globals__, code):
                yield value
                if isinstance(value, ModuleType):
                    yield list(_named(vars(value), code))
            for module in _imports(code, function.__globals__.get("__package__") or ""):
                if sources.owner_of(module) == "user":
                    self.unloaded_modules.add(module)
                else:
                    self.other_modules.add(module)


def to_compare(settings: Mapping[str, Any]) -> list[Any]:
    """The settings that may hold code. Plain ones are compared by name, apart from it."""
    return [value for value in settings.values() if not isinstance(value, _PLAIN)]


def _is_set(variable: object) -> bool:
    return isinstance(variable, str) and variable.isidentifier() and variable in os.environ


def _module_of(thing: Any) -> str:
    thing = thing if callable(thing) else type(thing)
    module = getattr(thing, "__module__", None)
    # A class that a user makes by calling `type` or `make_dataclass` is credited to those modules.
    if module in ("abc", "types") and not hasattr(sys.modules[module], name_of(thing)):
        return "__main__"
    return module if isinstance(module, str) else "__main__"


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for value in code.co_consts:
        if isinstance(value, CodeType):
            yield from _with_nested(value)


def _named(namespace: Mapping[str, Any], code: CodeType) -> Iterator[Any]:
    names = (name for name in code.co_names if not name.startswith("__"))
    return (namespace[name] for name in names if name in namespace)


def _imports(code: CodeType, package: str) -> Iterator[str]:
    """Of the import statements in a function, which may not have run yet."""
    steps, module = list(dis.get_instructions(code)), ""
    for place, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            level = steps[place - 2].argval
            dots = "." * level if package and isinstance(level, int) else ""
            module = resolve_name(dots + step.argval, package)
            if steps[place - 1].argval is None:
                yield module
        elif step.opname == "IMPORT_FROM":
            yield sources.home(module, step.argval)
