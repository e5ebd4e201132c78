"""Runs programs that may fault or hang, and keeps their output."""

import contextlib
import os
import select
import shlex
import signal
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Outcome:
    status: int | None  # None if it hung.
    output: str

    def explain(self) -> str:
        last_line = self.output.strip().rpartition("\n")[2]
        if self.status is None:
            return "the process hung, and was killed"
        if self.status < 0:
            return f"the process died ({signal.strsignal(-self.status)}): {last_line}"
        return f"the process ended with status {self.status}: {last_line}"


@dataclass
class Runner:
    log: Path
    environment: dict[str, str]
    hang_seconds: float | None

    def run(self, command: Sequence[str | Path], *, show: bool = True) -> Outcome:
        """A program counts as hung once it has printed nothing for `hang_seconds`."""
        process = subprocess.Popen(
            command,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        assert process.stdout
        output = b""
        try:
            with process.stdout as pipe, self.log.open("ab", buffering=0) as log:
                log.write(f"\n$ {shlex.join(map(str, command))}\n".encode())
                while select.select([pipe], [], [], self.hang_seconds)[0]:
                    if not (chunk := os.read(pipe.fileno(), 1 << 16)):
                        with contextlib.suppress(subprocess.TimeoutExpired):
                            process.wait(self.hang_seconds)
                        break
                    output += chunk
                    log.write(chunk)
                    if show:
                        print(chunk.decode(errors="replace"), end="", file=sys.stderr, flush=True)
            return Outcome(process.poll(), output.decode(errors="replace"))
        finally:
            if process.poll() is None:
                process.send_signal(signal.SIGKILL)
                # One that is stuck in the driver outlives even that.
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(10)
