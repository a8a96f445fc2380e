"""Modules as source text: whose they are, and which others they import."""

import ast
import hashlib
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Literal, NamedTuple

OURS = ("reflexgrad_gym", "reflexgrad_agents", "reflexgrad_prompts", "reflexgrad_benchmarks")
_STDLIB = sysconfig.get_path("stdlib")
_PLAY_NO_PART = (
    "reflexgrad_agents.models",  # A model is told by its name, options and server.
    "reflexgrad_benchmarks",
    *(f"reflexgrad_gym.{name}" for name in ("checker", "errors", "extras", "spaces", "typos")),
    "reflexgrad_gym.alfworld.download",
)

Owner = Literal["ours", "user", "library"]


class Source(NamedTuple):
    """`imports` holds each module that it imports, with the name that it takes from it."""

    digest: str
    imports: tuple[tuple[str, str], ...]
    is_index: bool
    """An `__init__.py`, which gathers names from modules that need not belong together."""


def owner_of(module: str) -> Owner:
    """A user's module is one that is not installed, or is installed for editing."""
    package = module.partition(".")[0]
    if package in OURS:
        return "ours"
    spec = None if package in sys.stdlib_module_names else _find(package)
    if spec is None:
        return "library" if package in sys.stdlib_module_names else "user"
    place = spec.origin or next(iter(spec.submodule_search_locations or ()), "")
    is_installed = "site-packages" in place or "dist-packages" in place
    return "library" if is_installed or place.startswith(_STDLIB) else "user"


def reachable(modules: Iterable[str], owner: Owner) -> tuple[dict[str, str], set[str]]:
    """The digests of these modules and of all of that owner that they import; and the rest."""
    digests: dict[str, str] = {}
    others: set[str] = set()
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        if module in digests or module.startswith(_PLAY_NO_PART) or not (source := read(module)):
            continue
        digests[module] = source.digest
        for imported in (home(*pair) for pair in source.imports):
            if owner_of(imported) == owner:
                waiting.append(imported)
            else:
                others.add(imported)
    return digests, others


def read(module: str) -> Source | None:
    spec = _find(module)
    if spec is None or not (spec.origin or "").endswith(".py"):
        return None
    try:
        text = Path(str(spec.origin)).read_text(encoding="utf-8", errors="replace")
        return _parse(text, module, spec.parent or "")
    except (OSError, SyntaxError, ImportError):
        return None


def home(module: str, name: str) -> str:
    """Where a name is defined, so that one agent's code does not take in its neighbours'."""
    source = read(module) if name and owner_of(module) != "library" else None
    if not source or not source.is_index:
        return module
    for origin, imported in source.imports:
        if imported == name and origin != module:
            return home(origin, name)
    return f"{module}.{name}" if _find(f"{module}.{name}") else module


@cache
def _parse(text: str, module: str, package: str) -> Source:
    lines, imports = text.splitlines(), []
    is_ours = module.startswith(OURS)
    for node in _statements(ast.parse(text.lstrip("\ufeff"))):
        if isinstance(node, ast.Import):
            imports += [(alias.name, "") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            imports += [(origin, alias.name) for alias in node.names]
        elif is_ours and isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            span = range(node.lineno - 1, node.end_lineno or node.lineno)
            lines[span.start : span.stop] = [""] * len(span)
    if is_ours:  # Our prompts are in files of their own, so comments and docstrings play no part.
        lines = [line for line in lines if line.strip()[:1] not in ("", "#")]
    digest = hashlib.sha256("\n".join(lines).encode()).hexdigest()
    return Source(digest, tuple(imports), module == package)


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    for field in ("body", "orelse", "handlers", "finalbody", "cases"):
        for child in getattr(node, field, ()):
            yield child
            yield from _statements(child)


def _find(module: str) -> ModuleSpec | None:
    try:
        return find_spec(module)
    except (ImportError, ValueError, AttributeError):  # Such as `__main__`, or a notebook.
        return None
