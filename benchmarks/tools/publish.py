"""Fills the docs' tables from the committed results.

Run it as `python -m reflexgrad_benchmarks.tools.publish`. A table stands between
`<!-- results RUN TABLE -->` and `<!-- end -->`.
"""

import re
from pathlib import Path

from reflexgrad_benchmarks.report import build_report, to_markdown

_TABLE = re.compile(r"(<!-- results (\S+) (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def with_current_tables(page: str, results: Path) -> str:
    def fill(marked: re.Match[str]) -> str:
        opening, run, table, closing = marked.groups()
        markdown = to_markdown(build_report([results / run], tables=[table]))
        body = re.sub(r"(?m)^#.*\n+", "", markdown)  # The page has headings of its own.
        return f"{opening}{body.strip()}\n{closing}"

    return _TABLE.sub(fill, page)


def main() -> None:
    for page in sorted(Path("docs").glob("*.md")):
        text = page.read_text(encoding="utf-8")
        if (current := with_current_tables(text, Path("benchmarks/results"))) != text:
            page.write_text(current, encoding="utf-8")
            print(f"Updated {page}.")


if __name__ == "__main__":
    main()
