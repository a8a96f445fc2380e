"""Hypothesis strategies and invariants, to run on a router or an agent of your own."""

from reflexgrad_gym.extras import require

require("testing", "hypothesis")

from reflexgrad_agents.testing.machine import check_agent  # noqa: E402
from reflexgrad_agents.testing.routing import (  # noqa: E402
    INVARIANTS,
    Routing,
    all_low,
    check_router,
    router_settings,
    score_sequences,
    scores,
)

__all__ = [
    "INVARIANTS",
    "Routing",
    "all_low",
    "check_agent",
    "check_router",
    "router_settings",
    "score_sequences",
    "scores",
]
