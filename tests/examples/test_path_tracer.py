"""examples/path_tracer.

Usage: test_path_tracer.py PROGRAM EMULATOR_FOLDER
"""

import os
import subprocess
import sys
import tempfile
import unittest
import zlib
from pathlib import Path

import numpy as np

PROGRAM, EMULATOR = sys.argv[1:3]
WIDTH, HEIGHT = 36, 18


def pixels_of(png):
    """The rows of an 8-bit RGB file, with their filters undone."""
    packed, at = b"", 8
    while at < len(png):
        size = int.from_bytes(png[at : at + 4])
        packed += png[at + 8 : at + 8 + size] if png[at + 4 : at + 8] == b"IDAT" else b""
        at += size + 12
    rows = np.frombuffer(zlib.decompress(packed), np.uint8).reshape(HEIGHT, 1 + 3 * WIDTH)
    image = np.zeros((1 + HEIGHT, 3 + 3 * WIDTH), int)
    for y, x in np.ndindex(HEIGHT, 3 * WIDTH):
        near = left, above, corner = image[y + 1, x], image[y, x + 3], image[y, x]
        paeth = min(near, key=lambda one: abs(left + above - corner - one))
        predicted = (0, left, above, (left + above) // 2, paeth)[rows[y, 0]]
        image[y + 1, x + 3] = (predicted + rows[y, x + 1]) % 256
    return image[1:, 3:].reshape(HEIGHT, WIDTH, 3)


class PathTracer(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.path = Path(folder.name) / "picture.png"

    def run_program(self, path, **settings):
        command = [PROGRAM, path, f"--width={WIDTH}", f"--height={HEIGHT}", "--samples=3"]
        environment = os.environ | settings
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    def render(self, **settings):
        outcome = self.run_program(self.path, **settings)
        self.assertEqual(outcome.returncode, 0, outcome.stderr)
        self.assertIn("3 of 3 samples", outcome.stderr)
        return self.path.read_bytes()

    def test_the_picture_has_a_pale_sky_over_a_red_sphere(self):
        image = pixels_of(self.render())
        sky, sphere = image[0, -4:].mean(0), image[5:8, 7:10].mean((0, 1))
        self.assertGreater(sky[2], max(sky[0], 200))
        self.assertGreater(sphere[0], 1.5 * sphere[2])

    def test_every_device_gives_the_same_bits(self):
        wanted = self.render(KILN_DEVICE="check")
        flags = Path("/proc/cpuinfo").read_text().split()
        for isa, flag in (("sse", "sse4_2"), ("avx2", "avx2"), ("avx512", "avx512vl")):
            if flag in flags:
                self.assertEqual(self.render(KILN_CPU_ISA=isa), wanted, isa)
            else:
                print(f"skipped {isa}: this processor lacks it")
        self.assertEqual(self.render(KILN_DEVICE="cuda", LD_LIBRARY_PATH=EMULATOR), wanted)

    def test_a_file_that_cannot_be_written_is_named(self):
        outcome = self.run_program(self.path / "inside.png")
        self.assertEqual(outcome.returncode, 1)
        self.assertIn("inside.png: No such file or directory", outcome.stderr)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
