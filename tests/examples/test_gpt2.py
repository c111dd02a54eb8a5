"""examples/gpt2 on small random weights, on the device that KILN_DEVICE names.

Usage: test_gpt2.py PROGRAM [TEST...]
"""

import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np

import small_gpt2 as small
from small_gpt2 import TOKENS
from text_support import END, WORDS, Example, relative_error, share_compiled_kernels, spell

PROGRAM = sys.argv.pop(1)
WEIGHTS = small.random_weights()


def setUpModule() -> None:
    share_compiled_kernels()


class WithFolder(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory("'s caf\u00e9")))
        small.write(self.folder, WEIGHTS)
        self.example = Example(PROGRAM, self.folder)


class ModelTest(WithFolder):
    def test_logits(self) -> None:
        prompts, count = ["Hello, world!!", "", "xyz"], 4
        texts, logits = self.example.generate(prompts, count)
        for prompt, text, found in zip(prompts, texts, logits, strict=True):
            tokens = text if prompt else [TOKENS.index(END), *text]
            expected = small.logits(WEIGHTS, tokens[:-1])[-count:]
            self.assertLess(relative_error(found, expected), 1e-5)
            self.assertEqual(tokens[-count:], expected.argmax(-1).tolist())

    def test_a_prompt_has_the_same_bits_alone_and_in_a_batch_of_8(self) -> None:
        prompts = ["abcdefghijklmnopq"[i : 2 * i + 1] for i in range(8)]
        self.assertEqual(self.example.differ_in_a_batch(prompts, 3, range(0, 8, 7)), [])

    def test_a_prompt_has_the_same_bits_in_chunks(self) -> None:
        prompts, mode = (
            ["abcdefghijklmnopq"[i : 2 * i + 1] for i in range(8)],
            ["KILN_REPRODUCIBLE=1"],
        )
        whole, in_chunks = (self.example.generate(prompts, 3, mode, n)[1] for n in (8, 3))
        self.assertEqual(in_chunks.tobytes(), whole.tobytes())


class TextTest(WithFolder):
    def test_the_cache_serves_up_to_the_last_position(self) -> None:
        count = small.POSITIONS - 2
        (text,), (found,) = self.example.generate(["xyz"], count)
        self.assertLess(relative_error(found, small.logits(WEIGHTS, text[:-1])[2:]), 1e-5)
        with self.assertRaisesRegex(RuntimeError, "3 tokens and 95 new ones do not fit .* 96"):
            self.example.generate(["xyz"], count + 1)

    def test_a_text_stops_at_the_end_token(self) -> None:
        weights = WEIGHTS | {"ln_f.bias": 100 * WEIGHTS["wte.weight"][TOKENS.index(END)]}
        small.write(self.folder, {f"transformer.{name}": x for name, x in weights.items()})
        self.assertEqual(self.example.run("xyz"), b"xyz\n")

    def test_words(self) -> None:
        expected = [[TOKENS.index(word) for word in text] for text in small.SPELLED]
        texts = ["".join(words) for words in WORDS]
        self.assertEqual(self.example.encode(texts), expected)

    def test_new_tokens_are_printed_as_their_bytes(self) -> None:
        (tokens,), _ = self.example.generate(["caf\u00e9 "], 20)
        printed = self.example.run("-n", "20", "caf\u00e9 ")
        self.assertEqual(spell(printed[:-1]), "".join(TOKENS[token] for token in tokens))

    def test_merges_go_by_rank_and_then_from_the_left(self) -> None:
        found = self.example.encode(["PQR", "QQQ", f"P {END}{END}Q"])
        expected = [["P", "QR"], ["QQ", "Q"], ["P", "\u0120", END, END, "Q"]]
        self.assertEqual([[TOKENS[i] for i in text] for text in found], expected)

    def test_bad_arguments(self) -> None:
        cases: list[tuple[list[str | bytes], str]] = [
            ([b"ab \xff"], "status 1: .*UTF-8 error"),
            (["-n", "-1", "a"], "status 2: Usage"),
            (["-n", "2x", "a"], "status 2: Usage"),
            ([], "status 2: Usage"),
            (["--logits", "/dev/full", "a"], "/dev/full: it cannot be written"),
        ]
        for arguments, message in cases:
            with self.subTest(message), self.assertRaisesRegex(RuntimeError, message):
                self.example.run(*arguments)

    def test_bad_files(self) -> None:
        tensors, config, vocabulary = small.safetensors, small.config, small.vocabulary
        whole, bias = tensors(WEIGHTS), WEIGHTS["ln_f.bias"]
        cases: dict[str, list[tuple[bytes | None, str]]] = {
            "model.safetensors": [
                (None, "it cannot be opened: No such file"),
                (b"", "it is no safetensors file"),
                (b"version https://git-lfs", "it is no safetensors file"),
                (whole[:-1], "it is cut short"),
                (whole.replace(b'"shape"', b'"form "'), "key 'shape' not found"),
                (whole.replace(b'offsets": [0, ', b'offsets": [4, '), "which is not its size"),
                (tensors({}), "it has no tensor 'h.0.ln_1.weight'"),
                (tensors(WEIGHTS | {"ln_f.bias": bias[1:]}), r"\[31\], and config.json .* \[32\]"),
                (tensors(WEIGHTS | {"ln_f.bias": bias.astype(np.float16)}), "holds F16, not F32"),
            ],
            "config.json": [
                (b"{", "its JSON is wrong: parse error"),
                (b"[]", "not an object"),
                (b"[" * 100_000, "nested too deeply"),
                (config(n_layer=-1), "n_layer must be a number from 1"),
                (config(n_embd=2**40), "n_embd must be a number from 1"),
                (config(n_head=5), "n_head does not divide n_embd"),
                (config(model_type="llama"), 'model_type is "llama", where GPT-2 has "gpt2"'),
                (config(vocab_size=7), "vocab_size is 7, and vocab.json has"),
            ],
            "vocab.json": [
                (b'{"a": 1}', "not numbered from 0 on: 'a' has 1"),
                (vocabulary(TOKENS[:-1]), "no token '<.endoftext.>'"),
                (vocabulary([*TOKENS, "\u65e5"]), "spells no bytes"),
            ],
            "merges.txt": [(b"Q R\nabc\n", "line 2 is not two tokens"), (b"Z Z", "no token 'ZZ'")],
        }
        for name, ways in cases.items():
            for contents, message in ways:
                small.write(self.folder, WEIGHTS)
                (self.folder / name).unlink()
                if contents is not None:
                    (self.folder / name).write_bytes(contents)
                expected = f"status 1: gpt2: .*/{name}: .*{message}"
                with self.subTest(message), self.assertRaisesRegex(RuntimeError, expected):
                    self.example.run("a")


if __name__ == "__main__":
    unittest.main()
