"""Flags that `run` and `play` share. A flag's parameter is named after its experiment key."""

from typing import Annotated, Any

from typer import BadParameter, Option
from typer.core import TyperCommand

PAIR = "KEY=VALUE"
Many = list[str] | None
_TABLES = ("env_options", "settings", "model_options", "role_models", "prices")


class OnceEach(TyperCommand):
    """Refuses a flag that takes one value and is given two, of which Typer would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        single = {
            name
            for param in self.params
            if not param.multiple and not getattr(param, "is_flag", True)
            for name in param.opts
        }
        seen: dict[str, str] = {}
        for word, following in zip(args, [*args[1:], ""], strict=False):
            name, has_value, value = word.partition("=")
            value = value if has_value else following
            if name in single and seen.setdefault(name, value) != value:
                raise BadParameter("it takes one value, and was given two.", ctx, param_hint=name)
        return super().parse_args(ctx, args)


def option(metavar: str, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text, show_default=False)


def given(flags: dict[str, Any], *others: str) -> dict[str, Any]:
    """The flags that were given, but for `others`, with KEY=VALUE words read into tables."""
    from reflexgrad_benchmarks.experiment.values import read_pairs

    return {
        name: read_pairs(value) if name in _TABLES else value
        for name, value in flags.items()
        if value not in (None, (), []) and name not in others
    }


_ENVS = (
    "stall (the default), alfworld, textworld, textworld-express, scienceworld, osworld, "
    "a Gymnasium id or module:Class."
)
FAULTS = "refusal, false-success, setback, dead-end, wrong-start or false-hint"
Env = Annotated[str | None, option("NAME", _ENVS, "--env")]
Split = Annotated[str | None, option("NAME", "The env's split, such as valid_unseen.")]
DataDir = Annotated[str | None, option("DIR", "Where the games are.")]
EnvOptions = Annotated[Many, option(PAIR, "Another option, such as goals=human.", "--env-option")]
HideCommands = Annotated[bool | None, option("", "Hide admissible commands.", "--hide-commands")]
BaseUrl = Annotated[str | None, option("URL", "An OpenAI-compatible server.")]
ModelOptions = Annotated[Many, option(PAIR, "An option of load_model.", "--model-option")]
