"""Usage: figures.py PAGE [NAME]

Puts the JSON lines of the benchmark NAME, from standard input, into its block of the page. Then draws the chart, which
lies beside the page, from all the blocks.
"""

import html
import json
import math
import os
import re
import sys
from pathlib import Path
from typing import Any, Iterator, NamedTuple

HEAD = "| Measure | Of | Median | Range | Ratio | Runs |\n|---|---|---|---|---|---|\n"
TIME = re.compile(r"[\d.,]+ m?s")
ROW_HEIGHT, LABELS_END, PAR, DOUBLING, WIDTH = 20, 560, 760, 40, 920


class Bar(NamedTuple):
    label: str
    ratio: float


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def table_rows(table: dict[str, Any]) -> Iterator[str]:
    for row in table["rows"]:
        cells = [table["title"] if row is table["rows"][0] else "", row["label"],
                 f"{number(row['median'])} {table['unit']}".strip(),
                 f"{number(row['least'])} to {number(row['most'])}" if row["runs"] > 1 else "",
                 "" if row["ratio"] is None or row is table["rows"][-1] else f"{row['ratio']:.2f}", str(row["runs"])]
        yield "|" + "".join(f" {cell} |" if cell else " |" for cell in cells) + "\n"


def with_block(page: str, name: str, tables: list[dict[str, Any]]) -> str:
    before, start, rest = page.partition(f"<!-- bench {name} -->\n")
    _, end, after = rest.partition("<!-- end -->\n")
    if not end or not tables:
        sys.exit(f"the page has no block for {name}" if tables else f"{name} has printed no figures")
    rows = "".join(row for table in tables for row in table_rows(table))
    machine = f"Measured on {os.cpu_count()} cores, at a load of {max(table['load'] for table in tables):.0f}.\n"
    return f"{before}{start}{HEAD}{rows}\n{machine}{end}{after}"


def bars(page: str) -> Iterator[Bar]:
    """One for each measure of time that has a row "muster". Its last row is the baseline."""
    measures: list[list[list[str]]] = []
    for block in re.findall(r"^<!-- bench \w+ -->\n(.*?)^<!-- end -->", page, re.M | re.S):
        for line in re.findall(r"^\|(.*)\|$", block.replace(HEAD, ""), re.M):
            cells = [cell.strip() for cell in line.split("|")]
            if cells[0]:
                measures.append([])
            measures[-1].append(cells)
    for rows in measures:
        for _, label, median, _, ratio, _ in rows:
            if label == "muster" and ratio and TIME.fullmatch(median):
                yield Bar(f"{rows[0][0]}, beside {rows[-1][1]}", float(ratio))


def position(ratio: float) -> int:
    return round(PAR + DOUBLING * math.log2(min(max(ratio, 1 / 16), 8)))


def chart(shown: list[Bar]) -> str:
    bottom = 50 + ROW_HEIGHT * len(shown)
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 10}" font-family="sans-serif" '
             'font-size="12">', '<rect width="100%" height="100%" fill="white"/>',
             f'<text x="{PAR}" y="18" text-anchor="middle">muster\'s time over the other\'s; less is better</text>']
    for mark, text in ((1 / 16, "1/16"), (1 / 4, "1/4"), (1, "1"), (4, "4")):
        parts += [f'<path d="M{position(mark)} 44V{bottom}" stroke="{"black" if mark == 1 else "#ddd"}"/>',
                  f'<text x="{position(mark)}" y="38" text-anchor="middle">{text}</text>']
    for index, (label, ratio) in enumerate(shown):
        y, x, gains = 56 + ROW_HEIGHT * index, position(ratio), ratio < 1
        parts += [f'<text x="{LABELS_END}" y="{y + 4}" text-anchor="end">{html.escape(label)}</text>',
                  f'<path d="M{PAR} {y}H{x}" stroke="{"#2166ac" if gains else "#d6604d"}" stroke-width="12"/>',
                  f'<text x="{x - 4 if gains else x + 4}" y="{y + 4}" text-anchor="{"end" if gains else "start"}">'
                  f'{ratio:.2f}</text>']
    return "\n".join([*parts, "</svg>\n"])


def main(path: str, name: str = "") -> None:
    page = Path(path)
    if name:
        tables = [json.loads(line) for line in sys.stdin if line.startswith("{")]
        page.write_text(with_block(page.read_text(), name, tables))
    page.with_suffix(".svg").write_text(chart(list(bars(page.read_text()))))


if __name__ == "__main__":
    main(*sys.argv[1:])
