"""The type check on what an env's `start` and `play` return, cheap enough for every step."""

from typing import NamedTuple, TypeVar

from reflexgrad_gym.errors import ContractError

Returned = TypeVar("Returned", bound=NamedTuple)


def checked(returned: object, kind: type[Returned], env: object, method: str) -> Returned:
    """`returned`, if it is a valid `Opening` or `Outcome`. Else an error that names the env."""

    def error(got: object, rule: str = "") -> ContractError:
        where = f"{type(env).__name__}.{method}()"
        return ContractError(f"{where} must return an {kind.__name__}{rule}, not {got!r:.200}.")

    if not isinstance(returned, kind):
        raise error(returned)
    for name, value in zip(kind._fields, returned, strict=True):
        if name in ("text", "task"):
            if not isinstance(value, str):
                raise error(value, f" whose {name} is a string")
        elif name in ("commands", "templates"):
            if not _is_strings(value):
                raise error(value, f" whose {name} are a tuple of strings")
        elif value not in (True, False):
            raise error(value, f" whose {name} is True or False")
    return returned


def _is_strings(value: object) -> bool:
    try:  # A join checks every item far quicker than a loop.
        return isinstance(value, tuple | list) and "".join(value) is not None
    except TypeError:
        return False
