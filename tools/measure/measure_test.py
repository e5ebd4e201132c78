"""Drives the measurement on a made-up machine, whose GPU is the simulator.

After a build of //conformance:report and //tools/cli:lockstep:
    PYTHONPATH=tools python3 -m measure.measure_test
"""

import contextlib
import io
import json
import os
import signal
import sys
import tarfile
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from . import machine, main

BUILT = Path(__file__).resolve().parents[2] / "bazel-bin"

# Keeps a program to the copies, which are quick, and gives it the trouble that TROUBLE names
# whenever it would run the case BAD_CASE.
WRAPPER = """#!{python}
import json, os, signal, subprocess, sys, time
command = [{program!r}, *sys.argv[1:]]
if "merge" not in command and "--op" not in command:
    command += ["--op", "async_copy"]
if "merge" in command or "--list" in command:
    os.execv(command[0], command)
listing = subprocess.run([*command, "--list"], capture_output=True, text=True).stdout
trouble = os.environ.get("TROUBLE") if os.environ.get("BAD_CASE", "none") in listing else None
if trouble == "fault":
    print("Memory access fault by GPU node-1", flush=True)
    os.kill(os.getpid(), signal.SIGTERM)
if trouble == "interrupt":
    os.kill(os.getppid(), signal.SIGINT)
if trouble in ["hang", "interrupt"]:
    time.sleep(100)
status = subprocess.run(command).returncode
if trouble == "poison":
    path = command[command.index("--out") + 1] + "/report.json"
    report = json.load(open(path))
    names = [row["case"] for row in report["rows"]]
    for row in report["rows"][names.index(os.environ["BAD_CASE"]):]:
        row.update(passed=False, failure="an illegal memory access was encountered")
    json.dump(report | dict(passed=False, verdict="failed"), open(path, "w"))
sys.exit(status)
"""


class MeasureTest(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.out = self.root / "out"
        self.enterContext(mock.patch.dict(os.environ, LOCKSTEP_SIM_DEVICES="MI300X"))
        os.environ.pop("ROCM_PATH", None)
        self.write("dev/kfd")
        self.write("dev/dri/renderD128")
        self.write("sys/class/kfd/kfd/topology/nodes/0/properties", "gfx_target_version 0\n")
        self.set_chip(90402)

        # A made-up runtime is a file that holds its version.
        self.real_version_of = machine.version_of
        self.enterContext(
            mock.patch.object(
                machine, "version_of", lambda file: tuple(json.loads(file.read_text()))
            )
        )
        self.library = self.write("opt/rocm/lib/libamdhip64.so", "[6, 4]")

        self.write("checkout/tools/bazel", '#!/bin/sh\necho "building with $ROCM_PATH"\n')
        for name in ["conformance/report", "tools/cli/lockstep"]:
            wrapper = WRAPPER.format(python=sys.executable, program=str(BUILT / name))
            self.write(f"checkout/bazel-bin/{name}", wrapper)

    def write(self, name, text=""):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
        return path

    def set_chip(self, version):
        properties = f"gfx_target_version {version}\nunique_id 424242\n"
        self.write("sys/class/kfd/kfd/topology/nodes/1/properties", properties)

    def measure(self, *options, **variables):
        with mock.patch.dict(os.environ, variables), contextlib.redirect_stderr(io.StringIO()) as e:
            status = main.main([str(self.out), *options], self.root / "checkout", self.root)
        return status, e.getvalue()

    def archive(self):
        with tarfile.open(self.out / main.ARCHIVE) as tar:
            return {
                Path(m.name).name: tar.extractfile(m).read().decode() for m in tar if m.isfile()
            }

    def failures(self):
        report = json.loads(self.archive()["report.json"])
        self.assertGreater(len(report["rows"]), 20)
        return {row["case"]: row["failure"] for row in report["rows"] if not row["passed"]}

    def assert_refused(self, *phrases, **variables):
        status, output = self.measure(**variables)
        self.assertEqual((status, output.count("\n")), (1, 1), output)
        for phrase in phrases:
            self.assertIn(phrase, output)
        self.assertFalse(self.out.exists())

    def test_no_driver(self):
        (self.root / "dev/kfd").unlink()
        self.assert_refused("no /dev/kfd")

    def test_no_render_node(self):
        (self.root / "dev/dri/renderD128").unlink()
        self.assert_refused("--device /dev/dri")

    def test_not_in_the_group(self):
        for device in ["kfd", "renderD128"]:
            with mock.patch("os.access", lambda path, _, device=device: path.name != device):
                self.assert_refused(device, "join the group")

    def test_another_chip(self):
        self.set_chip(90010)
        self.assert_refused("lists gfx90a")

    def test_old_runtime(self):
        self.set_chip(90500)
        self.assert_refused("gfx950 needs ROCm 7", "HIP 6.4", "too old")

    def test_no_runtime(self):
        self.assert_refused("ROCM_PATH, /nowhere", ROCM_PATH="/nowhere")
        self.library.unlink()
        self.assert_refused("no libamdhip64.so in /opt/rocm*")

    def test_runtime_that_does_not_load(self):
        with mock.patch.object(machine, "version_of", self.real_version_of):
            self.assert_refused("libamdhip64.so does not load")

    def test_finds_a_rocm_that_is_new_enough(self):
        def found(chip):
            return str(machine.find_rocm(self.root, [chip]).root.relative_to(self.root))

        self.write("site/_rocm_sdk_core/__init__.py")
        self.write("site/_rocm_sdk_core/lib/libamdhip64.so.7", "[7, 12]")
        with mock.patch.object(sys, "path", [str(self.root / "site")]):
            self.assertEqual(found("gfx950"), "site/_rocm_sdk_core")
        self.write("opt/rocm-7.2.0/lib/libamdhip64.so", "[7, 2]")
        self.write("opt/rocm-7.10.0/lib/libamdhip64.so", "[7, 10]")
        self.assertEqual(found("gfx950"), "opt/rocm-7.10.0")
        self.assertEqual(found("gfx942"), "opt/rocm")
        os.environ["ROCM_PATH"] = str(self.root / "opt/rocm-7.2.0")
        self.assertEqual(found("gfx942"), "opt/rocm-7.2.0")

    def test_all_goes_well(self):
        status, output = self.measure()
        self.assertEqual(status, 0, output)
        files = self.archive()
        names = [*main.FILES, "bench.json", "log.txt", "machine.txt", "summary.txt"]
        self.assertCountEqual(files, names)
        self.assertCountEqual([path.name for path in self.out.iterdir()], [*names, main.ARCHIVE])
        self.assertEqual(json.loads(files["report.json"])["verdict"], "passed")
        self.assertEqual(len(json.loads(files["bench.json"])["rows"]), 2)
        self.assertIn("simulated on gfx942", files["summary.txt"])
        self.assertIn(f"building with {self.root}/opt/rocm", files["log.txt"])
        self.assertNotIn("424242", files["machine.txt"])

    def test_a_fault_costs_one_case(self):
        self.assertEqual(self.measure(TROUBLE="fault", BAD_CASE="ring/slow_reader")[0], 1)
        self.assertEqual(list(self.failures()), ["ring/slow_reader"])
        self.assertIn("Memory access fault", self.archive()["report.html"])
        self.assertIn("bench.json", self.archive())

    def test_an_error_that_lasts_costs_one_case(self):
        self.assertEqual(self.measure(TROUBLE="poison", BAD_CASE="ring/slow_reader")[0], 1)
        self.assertEqual(list(self.failures()), ["ring/slow_reader"])

    def test_a_hang_costs_one_time(self):
        options = ["--hang-seconds=10", "--op", "async_copy"]
        self.assertEqual(self.measure(*options, TROUBLE="hang", BAD_CASE="stride 1024")[0], 1)
        self.assertEqual(self.failures(), {})
        (row,) = json.loads(self.archive()["bench.json"])["rows"]
        self.assertIn("stride 6144", row["case"])
        self.assertIn("stride 1024: the process hung", self.archive()["summary.txt"])

    def test_an_interrupt_keeps_what_has_run(self):
        # A shell starts a background job with this signal ignored.
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        self.addCleanup(signal.signal, signal.SIGINT, previous)
        self.assertEqual(self.measure(TROUBLE="interrupt", BAD_CASE="stride 1024")[0], 1)
        self.assertEqual(self.failures(), {})
        self.assertIn("interrupted", self.archive()["summary.txt"])

    def test_a_failed_build_leaves_its_log_and_no_stale_report(self):
        self.write("checkout/tools/bazel", "#!/bin/sh\necho no room\nexit 1\n")
        stale = self.write("out/report.json")
        self.assertEqual(self.measure()[0], 1)
        self.assertIn("no room", self.archive()["log.txt"])
        self.assertFalse(stale.exists())

    def test_a_wrong_option_stops_it_before_the_report(self):
        status, output = self.measure("--pears", "aiter")
        self.assertEqual(status, 1)
        self.assertRegex(output, "Nothing ran.*--pears")
        self.assertNotIn("report.json", self.archive())


if __name__ == "__main__":
    unittest.main()
