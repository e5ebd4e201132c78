#!/usr/bin/env python3
"""Rewrites the speed tables of README.md and docs/performance.md, and the workload's chart."""

import argparse
import html
import json
import math
import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

COLOURS = {"gfx942": "#0072b2", "gfx950": "#d55e00", "gfx1250": "#009e73"}
OPERATORS = {
    "prefill": "Attention",
    "mha": "Attention",
    "mla": "Attention",
    "gemm": "GEMM",
    "gdn": "GDN",
    "gdn_fwd_h": "GDN scan",
    "async_copy": "Copy",
}
VERDICTS = ["Faster", "Tied", "Slower"]
START, END = "<!-- performance_page.py: start -->", "<!-- performance_page.py: end -->"
ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Result:
    """One case on one chip."""

    operator: str
    case: str
    chip: str
    share: float | None  # Of the limit. None if the library refuses the call.
    ratio: float | None  # To a strong peer.


def result_of(row: dict[str, Any]) -> Result:
    if (row["evidence"], row["numerics"]) != ("modelled", "fast"):
        raise ValueError("it must hold modelled times of fast numerics")
    if row["arch"] not in COLOURS:
        raise ValueError(f"{row['arch']} is no known chip")
    return Result(
        operator=OPERATORS[row["op"]],
        case=row["case"].replace(", d 128/128", "").removeprefix("whole "),
        chip=row["arch"],
        share=row["limit_cycles"] / row["cycles"] if row["cycles"] else None,
        ratio=row["ratio"] if row["peer_standing"] == "strong" else None,
    )


def model_errors(rows: list[dict[str, Any]]) -> dict[str, float]:
    """Each chip's median error on the measured times that were not fitted."""
    unseen = [row for row in rows if not row["fitted"] and row["modelled_us"]]
    return {
        chip: statistics.median(abs(row["error"]) for row in unseen if row["arch"] == chip)
        for chip in COLOURS
    }


def by_case(results: Iterable[Result]) -> dict[tuple[str, str], dict[str, Result]]:
    cases: dict[tuple[str, str], dict[str, Result]] = {}
    for result in results:
        cases.setdefault((result.operator, result.case), {})[result.chip] = result
    return cases


def table(labels: list[str], figures: list[str], rows: Iterable[list[str]]) -> str:
    """The columns of figures follow those of labels, and are aligned right."""
    heading, *body = ("| " + " | ".join(cells) + " |" for cells in [labels + figures, *rows])
    return "\n".join([heading, "|---" * len(labels) + "|--:" * len(figures) + "|", *body])


def summary_cells(results: list[Result], error: float) -> list[str]:
    shares = [result.share for result in results if result.share]
    ratios = [result.ratio for result in results if result.ratio]
    cells = [f"{len(shares)} of {len(results)}", f"{statistics.geometric_mean(shares):.0%}"]
    if not ratios:
        return [*cells, "0", "-", "-", "-", "-"]
    mean = statistics.geometric_mean(ratios)
    faster = sum(ratio < 1 - error for ratio in ratios)
    slower = sum(ratio > 1 + error for ratio in ratios)
    return [
        *cells,
        str(len(ratios)),
        f"{mean:.2f}" + (", a tie" if abs(mean - 1) <= error else ""),
        *map(str, [faster, len(ratios) - faster - slower, slower]),
    ]


def summary(results: list[Result], errors: dict[str, float], *, by_operator: bool) -> str:
    groups: dict[tuple[str, ...], list[Result]] = {}
    operators = dict.fromkeys(result.operator for result in results)
    for operator in operators:
        for chip in COLOURS:
            own = [r for r in results if (r.operator, r.chip) == (operator, chip)]
            groups.setdefault((operator, chip) if by_operator else (chip,), []).extend(own)
    return table(
        ["Operator", "Chip"] if by_operator else ["Chip"],
        ["Calls served", "Share of the limit", "With a strong peer", "Ratio to it", *VERDICTS],
        ([*labels, *summary_cells(own, errors[labels[-1]])] for labels, own in groups.items()),
    )


def case_table(results: list[Result]) -> str:
    """A row for each case, and a column for each figure on each chip."""
    figures: dict[str, Callable[[Result], str]] = {
        "Share": lambda result: f"{result.share:.0%}" if result.share else "refused",
        "Ratio": lambda result: f"{result.ratio:.2f}" if result.ratio else "-",
    }
    columns = [(name, chip) for name in figures for chip in COLOURS]
    rows = (
        [*labels, *(figures[name](on[chip]) if chip in on else "-" for name, chip in columns)]
        for labels, on in by_case(results).items()
    )
    return table(["Operator", "Call"], [f"{name}, {chip}" for name, chip in columns], rows)


def page_tables(workload: list[Result], defaults: list[Result], errors: dict[str, float]) -> str:
    ties = ", ".join(f"{error:.1%} on {chip}" for chip, error in errors.items())
    return "\n\n".join(
        [
            f"A difference within the model's median error is a tie: {ties}.",
            "## The workload",
            summary(workload, errors, by_operator=True),
            "![Each call's share of the limit, and its ratio to a strong peer](performance.svg)",
            case_table(workload),
            "## The default cases",
            "These are large, round shapes, on which tuned kernels do best.",
            summary(defaults, errors, by_operator=True),
            case_table(defaults),
        ]
    )


def chart(results: list[Result]) -> str:
    """For each call, its shares on a linear axis and its ratios on a logarithmic one."""
    cases = by_case(results)
    top, pitch, width = 66, 14, 290
    shares_left, ratios_left = 260, 580
    bottom = top + pitch * len(cases)
    octaves = math.ceil(max([1, *(abs(math.log2(r.ratio)) for r in results if r.ratio)]))

    def x_of_share(share: float) -> int:
        return round(shares_left + width * min(share, 1))

    def x_of_ratio(ratio: float) -> int:
        return round(ratios_left + width * (math.log2(ratio) / octaves + 1) / 2)

    def text(x: int, y: int, words: str, anchor: str = "middle", colour: str = "#222") -> str:
        attributes = f'x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}"'
        return f"<text {attributes}>{html.escape(words)}</text>"

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 890 {bottom + 10}" '
        'font-family="sans-serif" font-size="11">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(x_of_share(0.5), 20, "Share of the limit, modelled. Right is better."),
        text(x_of_ratio(1), 20, "Time over a strong peer's, modelled. Left is better."),
    ]
    for i, (chip, colour) in enumerate(COLOURS.items()):
        parts.append(text(20 + 70 * i, 20, "\N{BLACK CIRCLE} " + chip, "start", colour))
    ticks = [(x_of_share(i / 4), f"{i / 4:.0%}", i == 4) for i in range(5)]
    ticks += [(x_of_ratio(2.0**i), f"{2.0**i:g}", i == 0) for i in range(-octaves, octaves + 1)]
    for x, label, is_bold in ticks:
        stroke = "#222" if is_bold else "#ddd"
        parts += [f'<path d="M{x} {top - 14}V{bottom}" stroke="{stroke}"/>', text(x, 46, label)]
    for i, ((_, case), chips) in enumerate(cases.items()):
        y = top + pitch * i
        parts.append(text(shares_left - 10, y + 4, case, "end"))
        parts.append(f'<path d="M{shares_left} {y}H{ratios_left + width}" stroke="#f0f0f0"/>')
        if not any(result.share for result in chips.values()):
            parts.append(text(shares_left + 6, y + 4, "refused", "start", "#777"))
        for chip, result in chips.items():
            places = [x_of_share(result.share)] if result.share else []
            places += [x_of_ratio(result.ratio)] if result.ratio else []
            parts += [f'<circle cx="{x}" cy="{y}" r="3.5" fill="{COLOURS[chip]}"/>' for x in places]
    return "\n".join([*parts, "</svg>\n"])


def with_tables(page: Path, tables: str) -> str:
    before, _, rest = page.read_text("utf-8").partition(START)
    _, end, after = rest.partition(END)
    if not end:
        raise SystemExit(f"{page} needs the lines {START} and {END}")
    return f"{before}{START}\n\n{tables}\n\n{END}{after}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calibration", type=Path, help="written by lockstep calibrate --json")
    parser.add_argument("results", type=Path, nargs="+", help="written by lockstep bench --json")
    arguments = parser.parse_args()
    latest: dict[tuple[str, str, str], Result] = {}
    path = arguments.calibration
    try:
        errors = model_errors(json.loads(path.read_bytes())["rows"])
        for path in arguments.results:
            for result in map(result_of, json.loads(path.read_bytes())["rows"]):
                latest[result.operator, result.case, result.chip] = result
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"cannot use {path}: {error!r}")
    rank = list(OPERATORS.values())
    results = sorted(latest.values(), key=lambda result: rank.index(result.operator))
    calls = json.loads((ROOT / "tools/bench/calls/serving.json").read_bytes())
    workload = [result for result in results if result.case in calls]
    defaults = [result for result in results if result.case not in calls]
    if len(workload) != len(calls) * len(COLOURS) or not defaults:
        parser.error("the results must have the whole workload and the default cases, on all chips")

    readme, page = ROOT / "README.md", ROOT / "docs/performance.md"
    files = {
        readme: with_tables(readme, summary(workload, errors, by_operator=False)),
        page: with_tables(page, page_tables(workload, defaults, errors)),
        page.with_suffix(".svg"): chart(workload),
    }
    for path, contents in files.items():
        path.write_text(contents, "utf-8")


if __name__ == "__main__":
    main()
