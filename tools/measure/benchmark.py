"""Runs `lockstep bench`, and then each case that gave no time in a process of its own."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .runner import Outcome, Runner

Case = tuple[str, str, str]  # The chip, the operator and the name.


@dataclass
class Benchmark:
    program: Path
    runner: Runner
    scratch: Path
    selection: list[str]  # --arch, --op and --case, which the program takes only once.
    options: list[str]
    cases: list[Case] = field(default_factory=list)
    rows: dict[Case, Any] = field(default_factory=dict)
    lost: dict[Case, str] = field(default_factory=dict)

    def list_cases(self) -> Outcome:
        command = [str(self.program), "bench", *self.selection, *self.options, "--list"]
        outcome = self.runner.run(command, show=False)
        self.cases = re.findall(r"^(gfx\w+) (\w+) (.+)$", outcome.output, re.MULTILINE)
        return outcome

    def run(self) -> None:
        self.try_part(self.selection)
        for case in self.cases:
            if case not in self.rows:
                arch, op, name = case
                outcome = self.try_part(["--arch", arch, "--op", op, "--case", name, "--exact"])
                if case not in self.rows:
                    self.lost[case] = outcome.explain()

    def try_part(self, selection: list[str]) -> Outcome:
        file = self.scratch / "bench.json"
        file.unlink(missing_ok=True)
        command = [str(self.program), "bench", *selection, *self.options, "--json", str(file)]
        outcome = self.runner.run(command)
        for row in json.loads(file.read_text())["rows"] if file.exists() else []:
            self.rows.setdefault((row["arch"], row["op"], row["case"]), row)
        return outcome

    def finish(self, out: Path) -> tuple[bool, list[str]]:
        """Writes the times. Returns whether every case has one, and a summary."""
        rows = [self.rows[case] for case in self.cases if case in self.rows]
        if rows:
            (out / "bench.json").write_text(json.dumps({"rows": rows}, indent=1) + "\n")
        lost = [f"  {' '.join(case)}: {why}" for case, why in self.lost.items()]
        headline = f"Benchmark: {len(rows)} of {len(self.cases)} cases were timed."
        return 0 < len(rows) == len(self.cases), [headline, *lost]
