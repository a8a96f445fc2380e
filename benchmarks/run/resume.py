"""Whether a command may continue a run folder, and the manifest that results."""

from collections.abc import Iterator, Mapping
from typing import Any

from reflexgrad_benchmarks.records import Manifest
from reflexgrad_benchmarks.run.folder import planned_keys

ENV_PATHS = frozenset({"data_dir", "python"})
"""Places on one machine. They are not recorded, so that a run folder can be published."""

NEUTRAL_ENV_OPTIONS = ENV_PATHS | {"engine"}
"""They say where the games are and what runs them. The games are compared by digest."""

SHOWN = 5


def differences(old: Manifest, new: Manifest) -> list[str]:
    """What would make the new episodes unlike the old. More of anything is no difference."""
    found = list(_differences(old, new))
    if len(found) > SHOWN:
        found[SHOWN:] = [f"and {len(found) - SHOWN} more"]
    return found


def merge(old: Manifest, new: Manifest) -> Manifest:
    """One manifest that plans the episodes of both."""
    versions = old.versions | new.versions
    for package, earlier in old.versions.items():  # The earlier episodes were played with these.
        versions[package] = ", ".join(dict.fromkeys(f"{earlier}, {versions[package]}".split(", ")))
    both = {
        "experiment": new.experiment or old.experiment,
        "versions": versions,
        "agents": old.agents | new.agents,
        "games": old.games | new.games,
        "prompts": old.prompts | new.prompts,
        "precisions": old.precisions | new.precisions,
        "prices": old.prices | new.prices,
        "seeds": list(dict.fromkeys(old.seeds + new.seeds)),
        "max_steps": list(dict.fromkeys(old.max_steps + new.max_steps)),
    }
    if new.model is None:
        both |= old.model_dump(include={"model", "base_url", "model_options", "role_models"})
    return new.model_copy(update=both)


def shared_episodes(old: Manifest, new: Manifest) -> int:
    """How many of the episodes that `new` plans would be found in a finished run of `old`."""
    return 0 if differences(old, new) else len(set(planned_keys(old)) & set(planned_keys(new)))


def _differences(old: Manifest, new: Manifest) -> Iterator[str]:
    yield from _changed("", _protocol(old), _protocol(new))
    if old.model and new.model:
        resolved = bool(old.precisions)  # Not in every folder; then the option must do.
        yield from _changed("", _models(old, resolved), _models(new, resolved))
    if not _nested(old.max_steps, new.max_steps):
        yield f"the step budget max_steps was {old.max_steps}, now {new.max_steps}"
    if not _nested(old.games, new.games):
        yield "the tasks are neither a part nor an extension of the earlier ones"
    for label in sorted(old.agents.keys() & new.agents.keys()):
        before, after = old.agents[label], new.agents[label]
        if before.code != after.code:
            yield f"the code or prompts of agent {label!r} changed"
        yield from _changed(
            f"agent {label!r}: ",
            {"name": before.name, "calls_per_task": before.max_calls} | before.settings,
            {"name": after.name, "calls_per_task": after.max_calls} | after.settings,
        )
    yield from _rewritten("game", old.games, new.games)
    yield from _rewritten("prompt file", old.prompts, new.prompts)
    for name in sorted(old.prompts.keys() ^ new.prompts.keys()):
        if _folder(name) in set(map(_folder, old.prompts)) & set(map(_folder, new.prompts)):
            yield f"the prompt file {name} is {'new' if name in new.prompts else 'gone'}"


def _protocol(manifest: Manifest) -> dict[str, Any]:
    options = {
        f"env option {name}": value
        for name, value in manifest.env_options.items()
        if name not in NEUTRAL_ENV_OPTIONS
    }
    return {"env": manifest.env, "hide_commands": manifest.hide_commands} | options


def _models(manifest: Manifest, resolved: bool) -> dict[str, Any]:
    """With `resolved`, what a precision came to counts in place of how it was asked for."""
    roles = {f"the {role}'s model": name for role, name in manifest.role_models.items()}
    options = {f"model option {name}": value for name, value in manifest.model_options.items()}
    if resolved:
        options = {name: options[name] for name in options if not name.endswith("precision")}
        options |= {f"the {role} precision": it for role, it in manifest.precisions.items()}
    return {"model": manifest.model} | roles | options


def _changed(prefix: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    for name in {**old, **new}:
        if old.get(name) != new.get(name):
            yield f"{prefix}{name} was {old.get(name)!r:.80}, now {new.get(name)!r:.80}"


def _rewritten(kind: str, old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[str]:
    return (f"the {kind} {name} changed" for name in old if new.get(name, old[name]) != old[name])


def _nested(one: Any, other: Any) -> bool:
    return set(one) <= set(other) or set(other) <= set(one)


def _folder(name: str) -> str:
    return name.rpartition("/")[0]
