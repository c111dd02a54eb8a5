"""README's Python runs README's fused kernel, and gets what NumPy does."""

import contextlib
import re
import tempfile
import unittest
from pathlib import Path

import numpy as np

README = (Path(__file__).resolve().parents[2] / "README.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", README, re.DOTALL | re.MULTILINE)


class ReadmeTest(unittest.TestCase):
    def test_the_fused_layer_matches_numpy(self):
        np.random.seed(1)
        names = {}
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            Path("layer.cpp").write_text(blocks("cpp")[1])
            exec(blocks("python")[0], names)
        z = names["x"].astype(np.float64) @ names["w"] + names["bias"]
        np.testing.assert_allclose(names["y"], z / (1 + np.exp(-z)), rtol=1e-4, atol=1e-5)


if __name__ == "__main__":
    unittest.main()
