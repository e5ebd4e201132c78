#!/usr/bin/env python3
"""Rewrites the speed tables of README.md and docs/performance.md, and that page's chart."""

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
    "gemm": "GEMM",
    "prefill": "Prefill",
    "mha": "MHA",
    "gdn": "GDN",
    "gdn_fwd_h": "GDN scan",
    "async_copy": "Copy",
}
START, END = "<!-- performance_page.py: start -->", "<!-- performance_page.py: end -->"
ABSENT = "-"


@dataclass(frozen=True)
class Result:
    """One case on one chip."""

    operator: str
    case: str
    chip: str
    is_uncalibrated: bool
    microseconds: float
    share_of_limit: float
    peer: str | None  # AITER or Triton.
    ratio: float | None
    caveat: str | None  # Why AITER's kernel is not like for like.
    other_rounding_ratio: float | None

    @property
    def chip_label(self) -> str:
        return self.chip + (" (uncalibrated)" if self.is_uncalibrated else "")

    @property
    def is_like_for_like(self) -> bool:
        return self.peer == "AITER" and not self.caveat


def result_of(row: dict[str, Any]) -> Result:
    if (row["evidence"], row["numerics"]) != ("modelled", "fast"):
        raise ValueError("it must hold modelled times of fast numerics")
    if row["arch"] not in COLOURS:
        raise ValueError(f"{row['arch']} is no known chip")
    peer = None
    if row["peer"] is not None:
        peer = "Triton" if "triton" in f"{row['peer']} {row['peer_caveat']}".lower() else "AITER"
    other_rounding = row["other_rounding_cycles"]
    return Result(
        operator=OPERATORS.get(row["op"], row["op"]),
        case=row["case"].replace(", d 128/128", "").removeprefix("whole "),
        chip=row["arch"],
        is_uncalibrated=row["uncalibrated"],
        microseconds=row["details"]["microseconds"],
        share_of_limit=row["limit_cycles"] / row["cycles"],
        peer=peer,
        ratio=row["ratio"],
        caveat=row["peer_caveat"] if peer == "AITER" else None,
        other_rounding_ratio=row["cycles"] / other_rounding if other_rounding else None,
    )


def by_case(results: Iterable[Result]) -> dict[str, dict[str, Result]]:
    cases: dict[str, dict[str, Result]] = {}
    for result in results:
        cases.setdefault(f"{result.operator}: {result.case}", {})[result.chip] = result
    return cases


def chip_labels(results: Iterable[Result]) -> dict[str, str]:
    labels = {result.chip: result.chip_label for result in results}
    return {chip: labels[chip] for chip in COLOURS if chip in labels}


def table(labels: list[str], figures: list[str], rows: Iterable[list[str]]) -> str:
    """The columns of figures follow those of labels, and are aligned right."""
    heading, *body = ("| " + " | ".join(cells) + " |" for cells in [labels + figures, *rows])
    return "\n".join([heading, "|---" * len(labels) + "|--:" * len(figures) + "|", *body])


def case_table(results: list[Result], figures: dict[str, Callable[[Result], str]]) -> str:
    """A row for each case, and a column for each figure on each chip."""
    chips = chip_labels(results)
    columns = [(name, chip) for name in figures for chip in chips]
    rows = (
        [case, *(figures[name](on[chip]) if chip in on else ABSENT for name, chip in columns)]
        for case, on in by_case(results).items()
    )
    return table(["Case"], [f"{name}, {chips[chip]}" for name, chip in columns], rows)


def summary(results: list[Result]) -> str:
    rows = []
    for operator in dict.fromkeys(result.operator for result in results):
        for chip, label in chip_labels(results).items():
            own = [r for r in results if (r.operator, r.chip) == (operator, chip)]
            if ratios := [r.ratio for r in own if r.ratio and r.is_like_for_like]:
                mean = statistics.geometric_mean(ratios)
                rows.append(
                    [operator, label, str(len(ratios)), f"{mean:.2f}", f"{max(ratios):.2f}"]
                )
    return table(["Operator", "Chip"], ["Cases", "Mean ratio (geometric)", "Worst ratio"], rows)


def against_aiter(results: list[Result]) -> list[str]:
    caveats = dict.fromkeys(result.caveat for result in results if result.caveat)
    letters = {caveat: chr(ord("a") + i) for i, caveat in enumerate(caveats)}

    def ratio(result: Result) -> str:
        return f"{result.ratio:.2f}" + (f" ({letters[result.caveat]})" if result.caveat else "")

    parts = ["### Against AITER", case_table(results, {"Ratio": ratio})]
    if letters:
        parts.append("A letter marks a peer that is not like for like:")
        parts.append("\n".join(f"- ({letter}) {why}." for why, letter in letters.items()))
    return parts


def page_tables(results: list[Result]) -> str:
    parts = against_aiter([result for result in results if result.peer == "AITER"])
    if rounded := [result for result in results if result.other_rounding_ratio]:
        parts += [
            "The attention peers above round to nearest-even, as we do. AITER's default on gfx942\n"
            "rounds ties away from zero, which takes fewer instructions:",
            case_table(rounded, {"Ratio to that": lambda r: f"{r.other_rounding_ratio:.2f}"}),
        ]
    if triton := [result for result in results if result.peer == "Triton"]:
        parts += [
            "### Against Triton",
            "Here the fastest peer is the best of a small Triton sweep. That is a weak peer, as\n"
            "the sweep was not tuned on hardware.",
            case_table(triton, {"Ratio": lambda r: f"{r.ratio:.2f}"}),
        ]
    figures: dict[str, Callable[[Result], str]] = {
        "Time in \N{MICRO SIGN}s": lambda r: f"{r.microseconds:,.1f}",
        "Share of the limit": lambda r: f"{r.share_of_limit:.0%}",
    }
    return "\n\n".join([*parts, "### Time and share of the limit", case_table(results, figures)])


def chart(results: list[Result]) -> str:
    """A dot for each ratio, on a logarithmic axis."""
    cases = by_case(result for result in results if result.ratio)
    octaves = [math.log2(result.ratio) for result in results if result.ratio]
    lowest, highest = min(-1, math.floor(min(octaves))), max(1, math.ceil(max(octaves)))
    left, right, top, pitch = 410, 860, 82, 18
    bottom = top + pitch * len(cases)

    def x_of(ratio: float) -> int:
        return round(left + (right - left) * (math.log2(ratio) - lowest) / (highest - lowest))

    def text(x: int, y: int, words: str, anchor: str = "middle", colour: str = "#222") -> str:
        attributes = f'x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}"'
        return f"<text {attributes}>{html.escape(words)}</text>"

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 880 {bottom + 30}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(440, 20, "Our modelled cycles over the fastest peer's. Left of 1 is faster."),
        text(440, 38, "Filled: AITER, like for like. Hollow: a weak peer, or another problem."),
    ]
    for i, (chip, label) in enumerate(chip_labels(results).items()):
        parts.append(text(left + 90 * i, 60, "\N{BLACK CIRCLE} " + label, "start", COLOURS[chip]))
    for tick in sorted({0.75, 1.5, *(2.0**octave for octave in range(lowest, highest + 1))}):
        stroke = "#222" if tick == 1 else "#ddd"
        parts.append(f'<path d="M{x_of(tick)} {top - 10}V{bottom}" stroke="{stroke}"/>')
        parts.append(text(x_of(tick), bottom + 16, f"{tick:g}"))
    for i, (case, chips) in enumerate(cases.items()):
        y = top + pitch * i
        parts.append(text(left - 14, y + 4, case, "end"))
        parts.append(f'<path d="M{left} {y}H{right}" stroke="#f0f0f0"/>')
        parts += [
            f'<circle cx="{x_of(result.ratio)}" cy="{y}" r="4" stroke="{COLOURS[chip]}" '
            f'stroke-width="1.5" fill="{COLOURS[chip] if result.is_like_for_like else "none"}"/>'
            for chip, result in chips.items()
            if result.ratio
        ]
    return "\n".join([*parts, "</svg>\n"])


def with_tables(page: Path, tables: str) -> str:
    before, _, rest = page.read_text("utf-8").partition(START)
    _, end, after = rest.partition(END)
    if not end:
        raise SystemExit(f"{page} needs the lines {START} and {END}")
    return f"{before}{START}\n\n{tables}\n\n{END}{after}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="written by lockstep bench --json")
    latest: dict[tuple[str, str, str], Result] = {}
    for path in parser.parse_args().results:
        try:
            for result in map(result_of, json.loads(path.read_bytes())["rows"]):
                latest[result.operator, result.case, result.chip] = result
        except (OSError, ValueError, KeyError, TypeError) as error:
            parser.error(f"cannot use {path} as the JSON of lockstep bench: {error!r}")
    rank = {operator: i for i, operator in enumerate(OPERATORS.values())}
    results = sorted(latest.values(), key=lambda result: rank.get(result.operator, len(rank)))
    if not any(result.peer == "AITER" for result in results):
        parser.error("no case has a peer of AITER's; run lockstep bench with --peers")

    root = Path(__file__).resolve().parents[2]
    readme, page = root / "README.md", root / "docs/performance.md"
    files = {
        readme: with_tables(readme, summary(results)),
        page: with_tables(page, page_tables(results)),
        page.with_suffix(".svg"): chart(results),
    }
    for path, contents in files.items():
        path.write_text(contents, "utf-8")


if __name__ == "__main__":
    main()
