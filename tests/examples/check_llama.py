"""examples/llama on published vocabularies and a published model, against llama.cpp.

Usage: check_llama.py PROGRAM [TEST...], with what bench/llm_install.py installs.
"""

import sys
import tempfile
import unittest
from pathlib import Path

import gguf
import llama_cpp
import numpy as np

import llm_install
import small_llama as small
from gguf_files import FORMATS, random_matrix
from llama_words import WORDS
from text_support import Example, relative_error

PROGRAM = sys.argv.pop(1)
VOCABULARIES = llm_install.SOURCE / "models"
PAGES = [page.read_text() for page in sorted((Path(__file__).parents[2] / "docs").glob("*.md"))]
COUNT = 50
PROMPTS = [
    "The history of the kiln begins",
    "def fibonacci(n):\n    if n < 2:",
    "1, 2, 3, 5, 8,",
    "<|im_start|>user\nExplain why ice floats, in detail.<|im_end|>\n<|im_start|>assistant\n",
]


class TokenizerTest(unittest.TestCase):
    def check(self, file: Path, texts: list[str]) -> None:
        peer = llama_cpp.Llama(str(file), vocab_only=True, verbose=False)
        for text, found in zip(texts, Example(PROGRAM, file).encode(texts), strict=True):
            # A failed assertEqual would take minutes to show two such lists.
            self.assertTrue(found == peer.tokenize(text.encode(), special=True), ascii(text[:40]))

    def test_published_vocabularies(self) -> None:
        cases = (VOCABULARIES / "ggml-vocab-llama-spm.gguf.inp").read_text()
        texts = [*PAGES, *PROMPTS, *cases.split("\n__ggml_vocab_test__\n"), "a</s> b<|eot_id|>c"]
        self.assertGreater(len(texts), 50)
        files = [VOCABULARIES / f"ggml-vocab-llama-{kind}.gguf" for kind in ("spm", "bpe")]
        for file in [*files, llm_install.model_file("Q4_0")]:
            with self.subTest(file.name):
                self.check(file, texts)

    def test_the_words_of_the_small_test(self) -> None:
        for name, texts in WORDS.items():
            with self.subTest(name), tempfile.NamedTemporaryFile() as file:
                metadata = small.vocabulary_of_words(name, texts)
                Path(file.name).write_bytes(small.MIXED.file(metadata))
                self.check(Path(file.name), [*map("".join, texts), *PAGES])


class FormatTest(unittest.TestCase):
    def test_the_small_test_decodes_as_the_gguf_package_does(self) -> None:
        for name, form in FORMATS.items():
            kind = gguf.GGMLQuantizationType[name]
            tensor = random_matrix(np.random.default_rng(2), name, 16, 512)
            expected = gguf.dequantize(np.frombuffer(tensor.data, np.uint8).reshape(16, -1), kind)
            self.assertEqual(form.number, kind.value)
            self.assertLess(relative_error(tensor.values(), expected), 1e-7, name)


class RealModelTest(unittest.TestCase):
    def test_greedy_tokens_in_f16(self) -> None:
        file = llm_install.model_file("F16")
        texts, _ = Example(PROGRAM, file).generate(PROMPTS, COUNT)
        peer = llama_cpp.Llama(str(file), verbose=False)
        for prompt, text in zip(PROMPTS, texts, strict=True):
            expected = peer.tokenize(prompt.encode(), special=True)
            new = peer.generate(list(expected), temp=0, repeat_penalty=1)
            expected += [next(new) for _ in range(COUNT)]
            self.assertEqual(text, expected, prompt)

    def test_each_prompt_has_the_same_bits_at_once_token_by_token_and_in_a_batch(self) -> None:
        example, mode = Example(PROGRAM, llm_install.model_file("Q4_K_M")), ["KILN_REPRODUCIBLE=1"]
        self.assertEqual(example.differ_in_a_batch(PROMPTS, 8, range(len(PROMPTS))), [])
        at_once, by_token = (example.generate(PROMPTS, 8, mode, chunk)[1] for chunk in (512, 1))
        self.assertTrue(at_once.tobytes() == by_token.tobytes())


if __name__ == "__main__":
    unittest.main()
