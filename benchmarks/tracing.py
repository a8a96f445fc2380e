"""Turning an episode's model calls into its trace and its usage by role."""

from collections import defaultdict

from reflexgrad_agents.models import Metered, Reply, Tokens
from reflexgrad_agents.models.meter import Exchange
from reflexgrad_benchmarks.records import Call, PolicyChange, Trace, Usage


class Tracer:
    """Builds the `trace` of one episode from the calls that `meter` has seen."""

    def __init__(self, meter: Metered | None) -> None:
        self.trace = Trace()
        self.trial = 0
        self.trial_calls = 0
        self._exchanges: list[Exchange] = meter.exchanges if meter else []
        self._policy: str | None = None

    def start_trial(self) -> None:
        self.trial += 1
        self.trial_calls = 0
        self._policy = None

    def note_calls(self, step: int) -> None:
        """File the calls made since the last note under `step`."""
        fresh = self._exchanges[len(self.trace.calls) :]
        self.trial_calls += sum(call.reply.requests for call in fresh)
        for request, options, reply in sorted(fresh, key=lambda call: call.request.number):
            self.trace.calls.append(
                Call(
                    trial=self.trial,
                    step=step,
                    role=request.role,
                    system=request.prompt.system,
                    prompt=request.prompt.user,
                    reply=reply.transcript,
                    options=list(options),
                    scores=list(reply.scores),
                    structured=reply.structured,
                )
            )

    def note_policy(self, step: int, policy: str) -> None:
        if policy != self._policy:
            self._policy = policy
            self.trace.policies.append(PolicyChange(trial=self.trial, step=step, policy=policy))

    def saw_own_temperature(self) -> bool:
        return any(exchange.reply.own_temperature for exchange in self._exchanges)

    def usage(self) -> dict[str, Usage]:
        """Costs are left unknown: prices are the runner's business."""
        by_role: dict[str, list[Reply]] = defaultdict(list)
        for request, _, reply in self._exchanges:
            by_role[request.role].append(reply)
        return {role: _add_up(by_role[role]) for role in sorted(by_role)}


def _add_up(replies: list[Reply]) -> Usage:
    known = [reply.tokens for reply in replies if reply.tokens is not None]
    total = sum(known, Tokens()) if len(known) == len(replies) else None
    return Usage(
        calls=sum(reply.requests for reply in replies),
        structured=sum(reply.structured for reply in replies),
        input_tokens=total.input if total else None,
        output_tokens=total.output if total else None,
        cached_tokens=total.cached if total else None,
        reasoning_tokens=total.reasoning if total else None,
        cache_write_tokens=total.cache_write if total else None,
        cost=None,
    )
