"""Whether two runs are the same, for resuming, the default folder and reports.

An identity is a flat dict from an aspect's name to its value. Agents can be compared where
`of_env` and `of_model` agree, and pooled where `of_agent` does too. Games are told by digest.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from reflexgrad_benchmarks.envs import ENV_NAMES
from reflexgrad_benchmarks.experiment.conditions import CONDITIONS
from reflexgrad_benchmarks.records import AgentEntry, Manifest, ModelEntry

ENV_PATHS = frozenset({"data_dir", "python"})
"""Places on one machine. They are not recorded, so that a run folder can be published."""

NEUTRAL_ENV_OPTIONS = ENV_PATHS | {"engine"}
"""They say where the games are and what runs them."""

SERVER_ASPECTS = ("server", "listed as", "served by")
"""Which model really answers: its address, its line at `/models`, and its name in replies."""

Identity = dict[str, Any]


def of_env(manifest: Manifest) -> Identity:
    """Our own envs' code is left to `of_agent`: releases that play alike can be compared."""
    code = {} if manifest.env in ENV_NAMES else _env_code(manifest)
    return _env_settings(manifest) | code


def of_model(manifest: Manifest, name: str | None) -> Identity:
    """Of a main model with the models of its roles. Empty for None."""
    if name is None:
        return {}
    identity = _model(manifest.models[name], "")
    for role, entry in manifest.roles.items():
        identity |= _model(entry, f"the {role}'s ")
    return identity


def of_agent(manifest: Manifest, label: str) -> Identity:
    entry = manifest.agents[label]
    return _agent_settings(entry) | {"code": entry.code} | _files(entry.files) | _env_code(manifest)


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """A sentence for each aspect that both identities have, with different values."""
    return [
        f"{name} was {old[name]!r:.80}, now {new[name]!r:.80}"
        for name in old
        if name in new and old[name] != new[name]
    ]


class Changes(NamedTuple):
    """How a command differs from a folder's run. Adding to a run is no change.

    `settings` make it another run. `edits`, by agent, and `env_edits` are to code and files, and
    may or may not change how the kept episodes go: replaying them tells.
    """

    settings: list[str]
    edits: dict[str, list[str]]
    env_edits: list[str]


def changes(old: Manifest, new: Manifest, same_server: bool = False) -> Changes:
    """`new` must hold the present digest of each file that `old` lists."""
    env_edits = ["the env's code changed"] * any(
        old.env_code.get(fault) != new.env_code[fault] for fault in {*old.faults} & {*new.faults}
    )
    env_edits += _rewritten("env's file", old.env_files, new.env_files)
    settings = _compare(_env_settings(old), _env_settings(new), is_edited=bool(env_edits))
    settings += _swapped_conditions(old, new)
    settings += _model_changes(old, new, same_server)
    edits = {}
    for label in sorted(old.agents.keys() & new.agents.keys()):
        before, after = old.agents[label], new.agents[label]
        found = _rewritten("file", before.files, after.files)
        if before.code != after.code:
            found += _rewritten("prompt file", old.prompts, new.prompts)
            found.append(f"the code or prompts of agent {label!r} changed")
        if found:
            edits[label] = found
        changed = _compare(_agent_settings(before), _agent_settings(after), bool(found))
        settings += (f"agent {label!r}: {change}" for change in changed)
    return Changes(settings + _rewritten("game", old.games, new.games), edits, env_edits)


def merge(old: Manifest, new: Manifest) -> Manifest:
    """One manifest that plans the episodes of both."""
    both: dict[str, Any] = {"experiment": new.experiment or old.experiment}
    names = ("agents", "prompts", "prices", "env_code", "env_files", "roles")
    for name in (*names, *(condition.values for condition in CONDITIONS)):
        before, after = getattr(old, name), getattr(new, name)
        both[name] = before | after if isinstance(before, dict) else _union(before, after)
    for name in ("models", "roles"):
        for key, earlier in getattr(old, name).items():
            entry = both[name][key]
            known = {
                "cache_key": earlier.cache_key,
                "listed_as": entry.listed_as or earlier.listed_as,
                "served_by": entry.served_by or earlier.served_by,
            }
            both[name][key] = entry.model_copy(update=known)
    both["versions"] = {  # The earlier episodes were played with the earlier ones.
        package: _join(old.versions.get(package), new.versions.get(package))
        for package in old.versions | new.versions
    }
    return new.model_copy(update=both | {"commit": _join(old.commit, new.commit) or None})


def _env_settings(manifest: Manifest) -> Identity:
    options = {
        f"env option {name}": value
        for name, value in manifest.env_options.items()
        if name not in NEUTRAL_ENV_OPTIONS
    }
    return {"env": manifest.env, "hide_commands": manifest.hide_commands} | options


def _env_code(manifest: Manifest) -> Identity:
    code = {f"env code ({fault})": digest for fault, digest in manifest.env_code.items()}
    return code | _files(manifest.env_files)


def _agent_settings(entry: AgentEntry) -> Identity:
    own = {"name": entry.name, "calls_per_task": entry.max_calls, "uses a model": entry.uses_model}
    return own | entry.settings


def _files(files: Mapping[str, str]) -> Identity:
    return {f"file {path}": digest for path, digest in files.items()}


def _model(entry: ModelEntry, whose: str) -> Identity:
    server = zip(SERVER_ASPECTS, (entry.base_url, entry.listed_as, entry.served_by), strict=True)
    known = {"model": entry.name, "precision": entry.precision} | dict(server)
    options = {f"model option {name}": value for name, value in entry.options.items()}
    identity = {name: value for name, value in known.items() if value} | options
    return {whose + name: value for name, value in identity.items()}


def _model_changes(old: Manifest, new: Manifest, same_server: bool) -> Iterator[str]:
    for name in old.models.keys() & new.models.keys():
        before, after = of_model(old, name), of_model(new, name)
        for role in old.roles.keys() ^ new.roles.keys():
            for identity in (before, after):
                identity.setdefault(f"the {role}'s model", None)
        if same_server:
            before = {key: before[key] for key in before if not key.endswith(SERVER_ASPECTS)}
        yield from differences(before, after)


def _swapped_conditions(old: Manifest, new: Manifest) -> Iterator[str]:
    for condition in CONDITIONS:
        before, after = (list(getattr(manifest, condition.values)) for manifest in (old, new))
        if condition.free or {*before} <= {*after} or {*after} <= {*before}:
            continue
        if condition.field == "task":
            yield "the tasks are neither a part nor an extension of the earlier ones"
        else:
            was, now = (", ".join(map(repr, values)) for values in (before, after))
            yield f"{condition.field} was {was}, now {now}"


def _compare(old: Identity, new: Identity, is_edited: bool) -> list[str]:
    """An edit may add or remove a setting. Otherwise the user has."""
    absent = {} if is_edited else dict.fromkeys(old | new)
    return differences(absent | old, absent | new)


def _rewritten(kind: str, old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    return [f"the {kind} {name} changed" for name in old if new.get(name, old[name]) != old[name]]


def _union(old: list[Any], new: list[Any]) -> list[Any]:
    return list(dict.fromkeys(old + new))


def _join(*lists: str | None) -> str:
    return ", ".join(dict.fromkeys(item for text in lists if text for item in text.split(", ")))
