"""Runs the conformance report, in smaller and smaller parts where a process does not survive.

A GPU fault ends the process, or fails all its later calls, and the report is written at the end.
"""

import json
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from .runner import Runner

FILES = ["report.html", "report.json", "report.xml"]


class Case(NamedTuple):
    op: str
    name: str
    tier: str

    def options(self) -> list[str]:
        return ["--op", self.op, "--case", self.name]


def read_report(directory: Path) -> Any:
    file = directory / "report.json"
    return json.loads(file.read_text()) if file.exists() else None


def ends_in_failures(report: Any) -> bool:
    """As it would if one case had left the runtime unusable."""
    last_two = [
        [row["passed"] for row in report["rows"] if row["chip"] == chip][-2:]
        for chip in range(len(report["chips"]))
    ]
    return [False, False] in last_two


@dataclass
class Conformance:
    program: Path
    runner: Runner
    scratch: Path
    parts: list[Path] = field(default_factory=list)
    lost: dict[Case, str] = field(default_factory=dict)
    runs: int = 0
    listed: int = 0

    def run(self) -> None:
        listing = self.runner.run([self.program, "--list"], show=False).output
        found = re.findall(r"^(\S+) +(\S+) +(identical|exact|bounded)$", listing, re.MULTILINE)
        cases = [Case(*words) for words in found]
        self.listed = len(cases)
        if not self.try_part([]):
            return
        for op in dict.fromkeys(case.op for case in cases):
            if not self.try_part(["--op", op]):
                continue
            for case in cases:
                if case.op == op and (failure := self.try_part(case.options())):
                    self.lost[case] = failure

    def try_part(self, options: list[str]) -> str | None:
        """Keeps the report of these cases, or returns why there is none to keep."""
        self.runs += 1
        directory = self.scratch / f"part_{self.runs}"
        outcome = self.runner.run([self.program, *options, "--out", directory])
        report = read_report(directory)
        if report is None or ("--case" not in options and ends_in_failures(report)):
            return outcome.explain()
        self.parts.append(directory)
        return None

    def report_of_lost_cases(self) -> Path:
        report = read_report(self.parts[0])
        rows = [
            {
                "arch": chip["arch"],
                "chip": index,
                "op": case.op,
                "case": case.name,
                "tier": case.tier,
                "passed": False,
                "failure": failure,
                "kernels": [],
                "command": "tools/bazel run --config=gpu //conformance:report -- "
                + " ".join([*case.options(), "--out", "conformance-report/repeat"]),
            }
            for case, failure in self.lost.items()
            for index, chip in enumerate(report["chips"])
        ]
        selection = {"op": None, "case": "(several)", "heavy": False}
        report |= {"passed": False, "rows": rows, "coverage": [], "selection": selection}
        file = self.scratch / "lost_cases.json"
        file.write_text(json.dumps(report))
        return file

    def finish(self, out: Path) -> tuple[bool, list[str]]:
        """Writes one report of what has run. Returns whether all passed, and a summary."""
        lost = [f"  {case.op} {case.name}: {why}" for case, why in self.lost.items()]
        if not self.parts:
            return False, ["Conformance: no case ran to its end.", *lost]
        parts = [*self.parts, self.report_of_lost_cases()] if self.lost else self.parts
        whole = parts[0]
        if len(parts) > 1:
            whole = self.scratch / "merged"
            merge = self.runner.run([self.program, "merge", *parts, "--out", whole], show=False)
            if read_report(whole) is None:
                shutil.copytree(self.scratch, out / "unmerged")
                return False, [f"Conformance: the parts did not merge; {merge.explain()}", *lost]
        for name in FILES:
            shutil.copy(whole / name, out)
        report = read_report(whole)
        passed = sum(row["passed"] for row in report["rows"])
        total = max(len(report["rows"]), self.listed * len(report["chips"]))
        evidence = ", ".join(f"{chip['evidence']} on {chip['arch']}" for chip in report["chips"])
        # A merge is incomplete without the other chips, which is no fault of this machine.
        is_good = passed == total and report["verdict"] != "failed"
        return is_good, [f"Conformance: {passed} of {total} cases passed, {evidence}.", *lost]
