"""KILN_DEBUG_LINES, on the saxpy example."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2] / "examples" / "saxpy.cpp"
LINE = next(n for n, text in enumerate(SOURCE.read_text().splitlines(), 1) if "y[i] +=" in text)
EXAMPLE, KILN = os.environ["EXAMPLE"], os.environ["KILN"]


class SourceLines(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def output(self, *command, **settings):
        defaults = {"KILN_CACHE_DIR": str(self.folder / "cache"), "KILN_DEVICE": "cpu"}
        outcome = subprocess.run(
            command,
            env={**os.environ, **defaults, **settings},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        self.assertEqual(outcome.returncode, 0, outcome.stdout)
        return outcome.stdout

    def test_gdb_stops_at_a_line_of_the_kernel_though_the_cache_has_it_without_lines(self):
        self.output(EXAMPLE)
        script = ["set breakpoint pending on", "break kiln_saxpy", "run"]
        script += [f"break saxpy.cpp:{LINE}", "continue"]
        command = ["gdb", "-nx", "-batch", *(f"-ex={step}" for step in script), EXAMPLE]
        shown = self.output(*command, KILN_DEBUG_LINES="1")
        if "ptrace: Operation not permitted" in shown:
            self.skipTest("this system lets no process be traced")
        self.assertNotIn("reopening", shown)
        self.assertRegex(shown, rf"Breakpoint 2[.\d]*, .*kiln_saxpy \(\) at .*saxpy.cpp:{LINE}\n")

    def test_an_object_for_a_profiler_has_lines_unless_they_are_turned_off(self):
        for name, settings in (("on", {}), ("off", {"KILN_DEBUG_LINES": "0"})):
            self.output(EXAMPLE, KILN_OBJECT_DIR=str(self.folder / name), **settings)
            (kept,) = (self.folder / name).glob("*.so")
            listing = self.output("objdump", "--disassemble", "--line-numbers", kept)
            self.assertEqual(f"saxpy.cpp:{LINE}" in listing, name == "on")

    def test_the_code_of_each_gpu_has_the_lines(self):
        self.output(EXAMPLE, KILN_DUMP=str(self.folder))
        recorded = min(self.folder.rglob("*.kir")).read_text()
        retargeted = self.folder / "retargeted.kir"
        directive = rf"\.loc\s+\d+ {LINE} "
        marks = {"sm_80": directive, "gfx942": directive, "vulkan1.3": rf"OpLine %\d+ {LINE} "}
        for target, mark in marks.items():
            retargeted.write_text(re.sub(r"cpu-\w+", target, recorded))
            dump = [KILN, "dump", retargeted, "--target", target, "--emit", "asm"]
            self.assertRegex(self.output(*dump, KILN_DEBUG_LINES="1"), mark)
            self.assertNotRegex(self.output(*dump), mark)

    def test_ptx_with_lines_runs(self):
        self.assertIn("(right)", self.output(EXAMPLE, KILN_DEVICE="cuda", KILN_DEBUG_LINES="1"))


if __name__ == "__main__":
    unittest.main()
