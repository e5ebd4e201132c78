"""Runs the conformance report and the benchmark on this machine's AMD GPU.

A case that faults or hangs costs only itself. Whatever happens after the checks of the machine,
the results and the log end up in one archive. Further options are those of `lockstep bench`.
"""

import argparse
import os
import shutil
import signal
import sys
import tarfile
import tempfile
from dataclasses import replace
from pathlib import Path

from . import machine
from .benchmark import Benchmark
from .conformance import FILES, Conformance
from .runner import Runner

ARCHIVE = "lockstep-measured.tar.gz"
CHOOSING_OPTIONS = ["--arch", "--op", "--case"]


def say(*lines: str) -> None:
    print(*(f"lockstep: {line}" for line in lines), sep="\n", file=sys.stderr, flush=True)


def parse_arguments(words: list[str], checkout: Path) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/measure.sh",
        usage="%(prog)s [DIRECTORY] [OPTION...]",
        description=__doc__,
        epilog="The results go to DIRECTORY, by default conformance-report/measured.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--hang-seconds",
        type=float,
        default=120,
        metavar="N",
        help="give up a case after this long (default 120)",
    )
    for option in [*CHOOSING_OPTIONS, "--json"]:
        parser.add_argument(option, dest=option, help=argparse.SUPPRESS)
    has_directory = bool(words) and not words[0].startswith("-")
    arguments, rest = parser.parse_known_args(words[has_directory:])
    given = vars(arguments)
    if not 0 < arguments.hang_seconds <= 86400:
        parser.error("--hang-seconds must be above 0 and at most 86400")
    if given["--json"] is not None:
        parser.error("--json is not needed: the times go to bench.json in DIRECTORY")
    arguments.selection = [word for o in CHOOSING_OPTIONS if given[o] for word in (o, given[o])]
    arguments.options = rest
    arguments.out = Path(words[0]) if has_directory else checkout / "conformance-report/measured"
    return arguments


def measure(
    arguments: argparse.Namespace, checkout: Path, runner: Runner, scratch: Path, results: Path
) -> tuple[bool, list[str]]:
    """Returns whether all went well, and a summary."""
    (scratch / "parts").mkdir()
    conformance = Conformance(checkout / "bazel-bin/conformance/report", runner, scratch / "parts")
    lockstep = checkout / "bazel-bin/tools/cli/lockstep"
    benchmark = Benchmark(lockstep, runner, scratch, arguments.selection, arguments.options)
    notes = []
    try:
        build = ["env", "-C", str(checkout), "tools/bazel", "build", "--config=gpu"]
        build += ["//conformance:report", "//tools/cli:lockstep"]
        if replace(runner, hang_seconds=None).run(build).status:
            return False, ["The build failed."]
        # This finds a wrong option, or a runtime that sees no GPU.
        if (listing := benchmark.list_cases()).status != 0:
            return False, [f"Nothing ran: {listing.output.strip() or listing.explain()}"]
        conformance.run()
        benchmark.run()
    except KeyboardInterrupt:
        notes.append("The run was interrupted.")
    all_passed, about_cases = conformance.finish(results)
    all_timed, about_times = benchmark.finish(results)
    return all_passed and all_timed and not notes, notes + about_cases + about_times


def publish(results: Path, out: Path) -> None:
    with tarfile.open(out / ARCHIVE, "w:gz") as archive:
        archive.add(results, "lockstep-measured")
    # Those of an earlier run must not pass for this one's.
    for name in [*FILES, "bench.json"]:
        (out / name).unlink(missing_ok=True)
    for file in filter(Path.is_file, results.iterdir()):
        shutil.copy(file, out)


def main(words: list[str], checkout: Path, root: Path) -> int:
    arguments = parse_arguments(words, checkout)
    out = arguments.out.absolute()
    try:
        rocm = machine.find_rocm(root, machine.find_chips(root))
        out.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(dir=out, prefix="running-")
    except machine.NotReadyError as error:
        say(str(error))
        return 1
    except OSError as error:
        say(f"Cannot write to {out}: {error.strerror}.")
        return 1

    say(f"Using {rocm}.")
    # With the second, as under `bazel run`, a report records the commit.
    variables = {"ROCM_PATH": str(rocm.root), "BUILD_WORKSPACE_DIRECTORY": str(checkout)}
    with scratch as directory:
        results = Path(directory, "results")
        results.mkdir()
        (results / "machine.txt").write_text(machine.describe(root, rocm))
        runner = Runner(results / "log.txt", os.environ | variables, arguments.hang_seconds)
        is_good, summary = measure(arguments, checkout, runner, Path(directory), results)
        (results / "summary.txt").write_text("\n".join(summary) + "\n")
        publish(results, out)
    say(*summary, f"Please send us {out / ARCHIVE}")
    return 0 if is_good else 1


if __name__ == "__main__":
    # A job scheduler ends a job so.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(main(sys.argv[1:], Path(__file__).resolve().parents[2], Path("/")))
