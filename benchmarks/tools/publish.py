"""Fills the docs' tables from the committed results.

Run it as `python -m reflexgrad_benchmarks.tools.publish`. A table stands between
`<!-- results RUN TABLE -->` and `<!-- end -->`. Several runs are joined by `+`, and `--focus LABEL`
and `--agent LABEL` may follow, as on the command line. A page gives each of the notes once.
"""

import re
import shlex
from argparse import ArgumentParser
from pathlib import Path

from reflexgrad_benchmarks.report import build_report, to_markdown

_TABLE = re.compile(r"(<!-- results ([^\n]+) -->\n).*?(<!-- end -->)", re.DOTALL)
_SENTENCE = re.compile(r".+?(?:\. |$)")


def with_current_tables(page: str, results: Path) -> str:
    parser = ArgumentParser("<!-- results")
    for name in ("runs", "table", "--focus"):
        parser.add_argument(name)
    parser.add_argument("--agent", action="append", default=[])
    said: set[str] = set()

    def first_time(sentence: re.Match[str]) -> str:
        is_new = sentence[0].strip() not in said or "†" in sentence[0]
        said.add(sentence[0].strip())
        return sentence[0] if is_new else ""

    def fill(marked: re.Match[str]) -> str:
        opening, arguments, closing = marked.groups()
        asked = parser.parse_args(shlex.split(arguments))
        runs = [results / run for run in asked.runs.split("+")]
        report = build_report(runs, focus=asked.focus, agents=asked.agent, tables=[asked.table])
        table, _, notes = to_markdown(report).rstrip().rpartition("\n\n")
        notes = _SENTENCE.sub(first_time, notes).strip()
        return opening + f"{table}\n\n{notes}".rstrip() + f"\n{closing}"

    return _TABLE.sub(fill, page)


def main() -> None:
    for page in [Path("README.md"), *sorted(Path("docs").glob("*.md"))]:
        text = page.read_text(encoding="utf-8")
        if (current := with_current_tables(text, Path("benchmarks/results"))) != text:
            page.write_text(current, encoding="utf-8")
            print(f"Updated {page}.")


if __name__ == "__main__":
    main()
