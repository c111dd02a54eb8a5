"""The release's fuzzing covers its seeds, and resumes. The fuzzer is a mock."""

import shutil
import subprocess
import sys
import tempfile
import unittest
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FAILING = "vulkan --blocks --first 300 --count 100"


class Release(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory())) / "a checkout"
        self.write("scripts/on_lavapipe.sh", '#!/bin/sh\nexec "$@"\n')
        self.write(
            "build/bin/kiln_fuzz",
            '#!/bin/sh\necho $KILN_CPU_ISA "$@" >>calls\n[ "$*" != "$(cat failing)" ]\n',
        )
        self.write("build/internal/libkiln.so", "a library")
        self.write("build/emulator/libcuda.so.1", "an emulator")
        shutil.copy(ROOT / "scripts/fuzz_release.sh", self.root / "scripts")

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)

    def fuzz(self, failing=""):
        self.write("build/calls", "")
        self.write("build/failing", failing)
        result = subprocess.run(
            [self.root / "scripts/fuzz_release.sh", self.root / "build", "2"],
            env={"PATH": "/usr/bin:/bin", "HOME": str(self.root.parent)},
            capture_output=True,
            text=True,
            check=False,
        )
        return result, (self.root / "build/calls").read_text().splitlines()

    def test_each_run_on_a_device_has_all_its_seeds_once(self):
        result, calls = self.fuzz()
        self.assertEqual(result.returncode, 0, result.stderr)
        seeds = {}
        for call in (each for each in calls if "--compile gfx" not in each):
            *run, _, first, _, count = call.split()
            seeds.setdefault(" ".join(run), Counter()).update(
                range(int(first), int(first) + int(count))
            )
        self.assertEqual(len(seeds), 14)
        for run, seen in seeds.items():
            total = 5000 if "--blocks" in run or "--small" in run else 20000
            self.assertTrue(seen == Counter(range(total)), run)

    def test_only_a_slice_that_failed_runs_again_until_the_code_changes(self):
        result, all_slices = self.fuzz(FAILING)
        self.assertEqual(result.returncode, 1)
        self.assertIn("Some slices failed", result.stderr)
        result, calls = self.fuzz(FAILING)
        self.assertEqual((result.returncode, calls), (1, [FAILING]))
        result, calls = self.fuzz()
        self.assertEqual((result.returncode, calls), (0, [FAILING]))
        result, calls = self.fuzz()
        self.assertEqual((result.returncode, calls), (0, []))
        self.write("build/internal/libkiln.so", "another library")
        self.assertCountEqual(self.fuzz()[1], all_slices)


if __name__ == "__main__":
    if shutil.which("parallel") is None:
        print("SKIPPED: the release's fuzzing: it needs GNU parallel")
        sys.exit(77)
    unittest.main()
