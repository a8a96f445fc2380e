"""Every table, by its id. Each is worked out only when it is asked for."""

import re
from collections.abc import Sequence

from reflexgrad_benchmarks.analysis.study import Study
from reflexgrad_benchmarks.report.table import Table, TableMaker
from reflexgrad_benchmarks.report.tables import (
    breakdowns,
    comparisons,
    cost,
    faults,
    routing,
    success,
    variants,
)

TABLES = {
    maker.id: maker
    for module in (success, faults, comparisons, cost, variants, breakdowns, routing)
    for maker in vars(module).values()
    if isinstance(maker, TableMaker)
}
"""In the order of a report."""

OF_THE_FOCUS = ("comparisons", "rescues", "progress", "tests")
"""The tables that change with the agent in focus."""

_VARIANT = re.compile(r"(faults|rescues):all|within:[1-9][0-9]{0,8}")


def make_tables(study: Study, ids: Sequence[str] = ()) -> dict[str, Table]:
    """Of the tables that `ids` names, by default of all, those that hold any row."""
    known = (id.split(":") for id in ids or TABLES if id in TABLES or _VARIANT.fullmatch(id))
    tables = (TABLES[id].make(study, *variant) for id, *variant in known)
    return {table.name: table for table in tables if table.rows}
