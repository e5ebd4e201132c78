#!/usr/bin/env python3
"""Rewrites the table and the chart of docs/performance.md from the JSON of `lockstep bench`."""

import argparse
import html
import itertools
import json
import math
import re
import statistics
from pathlib import Path
from typing import Any

Row = dict[str, Any]
Cases = dict[tuple[str, str], dict[str, Row]]

COLOURS = {"gfx942": "#0072b2", "gfx950": "#d55e00", "gfx1250": "#009e73"}
START, END = "<!-- performance_page.py: start -->", "<!-- performance_page.py: end -->"


def is_triton(row: Row) -> bool:
    return "triton" in row["peer"].lower()


def cell(row: Row | None) -> str:
    if row is None:
        return ""
    limit = 100 * row["limit_cycles"] / row["cycles"]
    shares = f"{limit:.0f}, {100 * row['details']['steady_matrix_busy']:.0f}"
    if row["peer"] is None:
        return f"none; {shares}"
    ratio = f"**{row['ratio']:.2f}** {'T' if is_triton(row) else 'A'}"
    if row["peer_caveat"] and not is_triton(row):
        ratio += "\\*"
    if (other := row["other_rounding_cycles"]) and not is_triton(row):
        ratio += f" ({row['cycles'] / other:.2f})"
    return f"{ratio}; {shares}"


def short(name: str) -> str:
    return name.replace(", d 128/128", "").replace("heads ", "").replace("whole ", "")


def line(cells: list[str]) -> str:
    return "| " + " | ".join(cells) + " |"


def tables(cases: Cases) -> str:
    operators = list(dict.fromkeys(op for op, _ in cases))
    lines = [line(["Geometric mean (worst case)", *COLOURS]), "|---" * 4 + "|"]
    for op, only_aiter in itertools.product(operators, (False, True)):
        cells = []
        for arch in COLOURS:
            rows = [chips[arch] for key, chips in cases.items() if key[0] == op and arch in chips]
            ratios = [r["ratio"] for r in rows if r["ratio"] and not (only_aiter and is_triton(r))]
            mean = statistics.geometric_mean(ratios) if ratios else None
            cells.append(f"{mean:.2f} ({max(ratios):.2f})" if mean else "")
        if any(cells):
            lines.append(line([f"`{op}`" + ", where AITER is the fastest" * only_aiter, *cells]))
    lines += ["", line(["Operator", "Case", *COLOURS]), "|---" * 5 + "|"]
    for (op, name), chips in cases.items():
        lines.append(line([op, short(name), *(cell(chips.get(arch)) for arch in COLOURS)]))
    return "\n".join(lines)


def chart(cases: Cases) -> str:
    """A dot for each chip's ratio on each case that has a peer, on a logarithmic axis."""
    shown = {key: chips for key, chips in cases.items() if any(r["ratio"] for r in chips.values())}
    top, pitch = 62, 18
    bottom = top + pitch * len(shown)

    def x_of(ratio: float) -> int:
        return round(790 + 130 * math.log2(max(ratio, 0.125)))

    def text(x: int, y: int, words: str, anchor: str = "middle", colour: str = "#222") -> str:
        attributes = f'x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}"'
        return f"<text {attributes}>{html.escape(words)}</text>"

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 880 {bottom + 30}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(440, 20, "Our modelled cycles over the fastest peer's. Left of 1 is faster."),
        text(380, 42, "Filled: against AITER. Hollow: against Triton.", "end"),
    ]
    for i, (arch, colour) in enumerate(COLOURS.items()):
        label = arch + (" (uncalibrated)" if arch == "gfx1250" else "")
        parts.append(text(440 + 90 * i, 42, "\N{BLACK CIRCLE} " + label, "start", colour))
    for tick in (0.125, 0.25, 0.5, 0.75, 1, 1.25):
        stroke = "#222" if tick == 1 else "#ddd"
        parts.append(f'<path d="M{x_of(tick)} {top - 10}V{bottom}" stroke="{stroke}"/>')
        parts.append(text(x_of(tick), bottom + 16, f"{tick:g}"))
    for i, ((op, name), chips) in enumerate(shown.items()):
        y = top + pitch * i
        parts.append(text(380, y + 4, f"{op}: {short(name)}", "end"))
        parts.append(f'<path d="M390 {y}H860" stroke="#f0f0f0"/>')
        for arch, row in chips.items():
            if row["ratio"]:
                fill = "none" if is_triton(row) else COLOURS[arch]
                parts.append(
                    f'<circle cx="{x_of(row["ratio"])}" cy="{y}" r="4" fill="{fill}" '
                    f'stroke="{COLOURS[arch]}" stroke-width="1.5"/>'
                )
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="written by lockstep bench --json")
    page = Path(__file__).resolve().parents[2] / "docs/performance.md"
    cases: Cases = {}
    for path in parser.parse_args().results:
        try:
            for row in json.loads(path.read_bytes())["rows"]:
                if (row["evidence"], row["numerics"]) != ("modelled", "fast"):
                    parser.error(f"{path} must hold modelled times of fast numerics")
                cases.setdefault((row["op"], row["case"]), {})[row["arch"]] = row
        except (OSError, ValueError, KeyError, TypeError) as error:
            parser.error(f"{path} is not the JSON of lockstep bench: {error!r}")
    table, picture = f"{START}\n{tables(cases)}\n{END}", chart(cases)
    page.write_text(re.sub(f"{START}.*{END}", lambda _: table, page.read_text(), flags=re.DOTALL))
    page.with_suffix(".svg").write_text(picture)


if __name__ == "__main__":
    main()
