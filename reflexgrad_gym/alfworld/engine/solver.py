"""Finds a short way to win from any state.

It first solves an easier game, in which nothing is ever deleted. The facts used there are the
landmarks. The real search then makes as few moves as it can that reach no landmark.
"""

import heapq
from functools import cache

from reflexgrad_gym.alfworld.engine.rules import (
    MAX_EXPLORATION,
    Causes,
    Fact,
    Rule,
    ground,
    relax,
    variables_of,
)
from reflexgrad_gym.alfworld.engine.state import State
from reflexgrad_gym.errors import NoSolution
from reflexgrad_gym.files import GameFileError, in_file
from reflexgrad_gym.query import Clause, Row, compile_query, work_limit


def solve(start: State, goals: list[Clause] | None = None, max_states: int = 5_000) -> list[str]:
    """Commands that win, or else that make one of `goals` hold."""
    try:
        return _search(start, start.game.goals if goals is None else goals, max_states)
    except GameFileError as error:
        raise in_file(start.game.origin, error) from None


def _search(start: State, goals: list[Clause], max_states: int) -> list[str]:
    game = start.game
    reached = [compile_query(goal, (), ()) for goal in goals]
    landmarks = _landmarks(start, goals)
    conditions = [*goals, *(rule.precondition for rule in game.rules.all)]
    obstacles = {a.predicate for c in conditions for part in c.forbidden for a in part.all_atoms()}
    tested = game.rules.reads.union(atom.predicate for goal in goals for atom in goal.all_atoms())
    deciding = sorted(game.rules.fluents & tested)

    @cache
    def is_detour(rule: Rule, row: Row) -> bool:
        return not any(
            (predicate, fact) in landmarks if adds else predicate in obstacles
            for predicate, adds, query in rule.effects
            for fact in query(start.facts, work_limit(), row)
        )

    seen: set[object] = set()
    # The last move of a plan is made only when its turn comes. No two entries have the same plan.
    queue: list[tuple[int, int, tuple[str, ...], State]] = [(0, 0, (), start)]
    while queue and len(seen) < max_states:
        detours, length, plan, state = heapq.heappop(queue)
        tick = work_limit()
        if plan:
            verb, row = state.move(plan[-1])
            state = state.after(verb.rule, row, tick)
        if (key := tuple(state.facts[name].rows for name in deciding)) in seen:
            continue
        seen.add(key)
        if any(query(state.facts, tick, ()) for query in reached):
            return list(plan)
        costs = {
            command: detours + is_detour(rule, row)
            for command, rule, row in state.moves()
            if not rule.writes.isdisjoint(deciding)
        }
        for command, cost in costs.items():
            heapq.heappush(queue, (cost, length + 1, (*plan, command), state))
    raise NoSolution(f"{game.origin}: no win was found among {len(seen):,} states.")


def _landmarks(state: State, goals: list[Clause]) -> set[Fact]:
    game, fluents = state.game, state.game.rules.fluents
    goals = [relax(goal, fluents) for goal in goals]
    queries = [compile_query(goal, (), variables_of(goal)) for goal in goals]
    tick = work_limit(MAX_EXPLORATION)
    for facts, causes in game.rules.explore(state.facts, strict=True):
        ways = [
            _with_causes(ground(goal, row, fluents), causes, fluents)
            for goal, query in zip(goals, queries, strict=True)
            for row in sorted(query(facts, tick, ()))
        ]
        if ways:
            return min(ways, key=lambda way: len(way & causes.keys()))
    raise NoSolution(f"{game.origin}: the goal cannot be reached from this state.")


def _with_causes(facts: list[Fact], causes: Causes, fluents: frozenset[str]) -> set[Fact]:
    found = set()
    while facts:
        if (fact := facts.pop()) not in found:
            found.add(fact)
            if fact in causes:
                facts += ground(*causes[fact], fluents)
    return found
