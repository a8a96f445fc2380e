"""Models that pass their calls on to other models."""

from collections.abc import Mapping, Sequence

from reflexgrad_agents.models.protocol import Model, Reply, Request


class ModelWrapper:
    """Passes calls on to `model`. A subclass overrides `call`, which serves `write` and `rank`.

    Example:
        >>> class Printing(ModelWrapper):
        ...     def call(self, request, options):
        ...         print(request.role)
        ...         return super().call(request, options)
        >>> reply = Printing(ScriptedModel("look")).write(Request(Prompt("Your command?")))
        actor
    """

    def __init__(self, model: Model) -> None:
        self.model = model

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def deterministic(self) -> bool:
        return getattr(self.model, "deterministic", False)

    def write(self, request: Request) -> Reply:
        return self.call(request, None)

    def rank(self, request: Request, options: Sequence[str]) -> Reply:
        return self.call(request, options)

    def call(self, request: Request, options: Sequence[str] | None) -> Reply:
        """`rank` if there are options, and else `write`."""
        return self.model.write(request) if options is None else self.model.rank(request, options)


class ByRole(ModelWrapper):
    """Sends each call to the model of its role in `roles`, or else to `default`.

    Example:
        >>> model = ByRole(ScriptedModel("look"), {"evaluator": ScriptedModel("Score: 7")})
        >>> model.write(Request(Prompt("Rate this step."), role="evaluator")).text
        'Score: 7'
    """

    deterministic = False

    def __init__(self, default: Model, roles: Mapping[str, Model]) -> None:
        super().__init__(default)
        self.roles = dict(roles)

    def call(self, request: Request, options: Sequence[str] | None) -> Reply:
        return ModelWrapper(self.roles.get(request.role, self.model)).call(request, options)
