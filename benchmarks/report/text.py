"""A report as Markdown, CSV and LaTeX. Whatever a run holds stays text in each."""

import csv
import io
import re

from reflexgrad_benchmarks.report.build import Report
from reflexgrad_benchmarks.report.table import Fields, Table, fields_of, in_order
from reflexgrad_benchmarks.text import plain

_LATEX = str.maketrans(
    {mark: "\\" + mark for mark in "&%$#_{}"}
    | {mark: "{" + mark + "}" for mark in "[]*"}  # After a row's end they would be its options.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "±": r"$\pm$",
        "†": r"\dag{}",
        "‡": r"\ddag{}",
    }
)


def to_markdown(report: Report) -> str:
    blocks = [f"> {_markdown(notice)}" for notice in report.notices]
    if report.answers:
        blocks.insert(0, f"# {_markdown(report.title)}")
    for setup, answers in report.answers.items():
        lines = (
            f"- **{_markdown(question)}** {_markdown(f'{short}. {detail}'.strip())}"
            for question, short, detail in answers
        )
        blocks += [f"## {_markdown(setup)}", "\n".join(lines)]
    for table in report.tables.values():
        blocks += [f"## {table.title}"] * (len(report.tables) > 1) + [markdown_table(table)]
    joint = "\n\n" if len(report.tables) > 1 else " "
    return "\n\n".join(blocks) + joint + _markdown(report.source) + "\n"


def markdown_table(table: Table) -> str:
    header, *rows = table.text(_markdown)
    rule = ["--:" if numeric else ":--" for numeric in table.numeric]
    lines = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
    return f"{lines}\n\n{_markdown(table.note)}".strip()


def _markdown(text: str) -> str:
    """Escapes what could start markup or a link. An underscore inside a word cannot."""
    marks = r"[\\`*\[\]<>|&~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\."
    return re.sub(marks, r"\\\g<0>", plain(text))


def to_latex(report: Report) -> str:
    """Floats to `\\input`. Each names its run, notices and packages, as it may be copied alone."""
    notes = [report.source, *report.notices]
    return "\n".join(_latex_table(table, notes) for table in report.tables.values())


def _latex_table(table: Table, notes: list[str]) -> str:
    header, *rows = (" & ".join(row) + r" \\" for row in table.text(_latex))
    alignment = "".join("r" if numeric else "l" for numeric in table.numeric)
    caption = " ".join(filter(None, [table.title.rstrip("?") + ".", table.note, *notes]))
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begin{table}[tp]",
        r"\centering",
        rf"\caption{{{_latex(caption)}}}",
        rf"\label{{tab:{table.name}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignment}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _latex(text: str) -> str:
    without_dashes = re.sub(r"-(?=-)", "-{}", plain(text).translate(_LATEX))
    return re.sub(r"(?<!\S)-(?=\d)", "$-$", without_dashes)


def to_csv(report: Report) -> str:
    """One sheet of unrounded figures. With several tables, the first column names each row's."""
    several = len(report.tables) > 1
    rows = [
        ({"Table": table.name} if several else {}) | row
        for table in report.tables.values()
        for row in _csv_rows(table)
    ]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    source: Fields = {"Run": report.title, "Conditions": report.conditions}
    sheet = io.StringIO()
    writer = csv.writer(sheet, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_inert, [*columns, *source]))
    writer.writerows(map(_inert, [*map(row.get, columns), *source.values()]) for row in rows)
    return sheet.getvalue()


def _csv_rows(table: Table) -> list[Fields]:
    """Every row has every field, in the order of the table's columns."""
    cells = [{name: fields_of(row, name) for name in table.columns} for row in table.rows]
    keys = [(name, key) for name in table.columns for key in in_order(row[name] for row in cells)]
    return [{name + key: row[name].get(key) for name, key in keys} for row in cells]


def _inert(value: str | float | None) -> str | float | None:
    """A spreadsheet takes text that starts with one of these signs for a formula."""
    if not isinstance(value, str):
        return value
    text = plain(value)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
