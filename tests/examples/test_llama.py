"""examples/llama on small random weights, on the device that KILN_DEVICE names.

Usage: test_llama.py PROGRAM [TEST...]
"""

import re
import subprocess
import sys
import tempfile
import unittest
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

import small_llama as small
from gguf_files import FORMATS, floats
from small_llama import MIXED, Llama
from text_support import Example, relative_error, share_compiled_kernels

PROGRAM = sys.argv.pop(1)
# A key or a value that is close to a tie may round to the other f16 than in the reference.
TOLERANCE = 5e-4
PROMPT = "Clay turns to stone in fire."


def setUpModule() -> None:
    share_compiled_kernels()


class WithFile(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def example(self, contents: bytes) -> Example:
        (self.folder / "model.gguf").write_bytes(contents)
        return Example(PROGRAM, self.folder / "model.gguf")

    def check_logits(self, model: Llama, prompts: list[str], count: int, chunk: int = 512) -> None:
        texts, logits = self.example(model.file()).generate(prompts, count, chunk=chunk)
        for prompt, text, found in zip(prompts, texts, logits, strict=True):
            self.assertEqual(text[:-count], [small.START, *prompt.encode()])
            expected = model.logits(text[:-1])[-count:]
            self.assertLess(relative_error(found, expected), TOLERANCE)
            self.assertEqual(text[-count:], expected.argmax(-1).tolist())


class TinyTest(WithFile):
    def test_logits_of_a_model_that_mixes_the_formats(self) -> None:
        self.check_logits(MIXED, ["Kiln", "a"], 2)

    def test_no_activation_is_rounded(self) -> None:
        """A single token caches so few values that none is close to a tie."""
        _, ((found,),) = self.example(MIXED.file()).generate([""], 1)
        self.assertLess(relative_error(found, MIXED.logits([small.START])[0]), 5e-6)


class SmallRuntimeTest(WithFile):
    def test_the_model_runs_from_a_module_with_any_prompts(self) -> None:
        full = self.example(MIXED.file())
        module = self.folder / "model.kbin"
        listed = subprocess.check_output([Path(PROGRAM).with_name("kiln"), "devices"], text=True)
        target = re.search(r"cpu-\w+", listed)[0]
        self.assertEqual(full.run("--build", target, "--module", module, PROMPT), b"")

        alone = Example(PROGRAM + "_small", full.model, ("--module", module))
        needed = subprocess.check_output(["ldd", alone.program], text=True)
        self.assertEqual(re.findall(r"\t(libkiln\w*|libLLVM)", needed), ["libkiln_runtime"])
        with self.assertRaisesRegex(RuntimeError, "has not called load_routines"):
            replace(alone, options=()).run(PROMPT)

        expected, found = (each.generate([PROMPT], 3)[1] for each in (full, alone))
        self.assertEqual(found.tobytes(), expected.tobytes())
        for prompts in ([""], ["Kiln", "a", PROMPT]):
            expected, found = (each.generate(prompts, 2, chunk=5)[1] for each in (full, alone))
            self.assertLess(relative_error(found, expected), TOLERANCE)


class ModelTest(WithFile):
    def test_logits_in_each_format(self) -> None:
        for name in FORMATS:
            with self.subTest(name):
                self.check_logits(Llama(name), [PROMPT], 3)

    def test_logits_with_each_option_of_rope(self) -> None:
        models = [Llama(rope_base=500.0), Llama(rope_scale=4.0), Llama(has_rope_freqs=True)]
        for model in models:
            with self.subTest(model):
                self.check_logits(model, [PROMPT], 3)

    def test_logits_of_unequal_prompts_that_are_read_in_chunks(self) -> None:
        self.check_logits(Llama(), [PROMPT, "", PROMPT[:14]], 3, chunk=10)

    def test_a_prompt_has_the_same_bits_at_once_token_by_token_and_in_a_batch(self) -> None:
        example, mode = self.example(Llama("Q4_K").file()), ["KILN_REPRODUCIBLE=1"]
        _, (at_once,) = example.generate([PROMPT], 3, mode)
        _, (by_token,) = example.generate([PROMPT], 3, mode, chunk=1)
        _, (in_batch, _) = example.generate([PROMPT, 2 * PROMPT], 3, mode)
        self.assertEqual(by_token.tobytes(), at_once.tobytes())
        self.assertEqual(in_batch.tobytes(), at_once.tobytes())

    def test_a_new_length_of_prompt_compiles_none_of_its_own_kernels(self) -> None:
        example = self.example(Llama().file())

        def variants(*lengths: int) -> Counter[str]:
            prompts = [(3 * PROMPT)[:length] for length in lengths]
            log = example.complete("--batch=1", "-n3", *prompts, settings=["KILN_LOG=info"]).stderr
            made = rb"(?:compiled kernel '(\w+)'|kernel '(\w+)' for \S+ comes from the disk cache)"
            return Counter(b"".join(names).decode() for names in re.findall(made, log))

        warm_up, later = variants(28), variants(28, 0, 1, 2, 6, 15, 16, 31, 64, 80)
        for name in ("rotate_and_append", "map"):
            self.assertGreater(warm_up[name], 0, warm_up)
            self.assertEqual(later[name], warm_up[name], name)

    def test_the_cache_serves_up_to_the_last_position(self) -> None:
        prompt = (4 * PROMPT)[: small.POSITIONS - 3]
        self.check_logits(Llama(), [prompt], 3)
        with self.assertRaisesRegex(RuntimeError, "94 tokens and 4 new ones do not fit .* 96 pos"):
            self.example(Llama().file()).generate([prompt], 4)

    def test_a_sliding_window_limits_the_positions(self) -> None:
        example = self.example(Llama().file({"llama.attention.sliding_window": 30}))
        with self.assertRaisesRegex(RuntimeError, "29 tokens and 3 new ones do not fit .* 30 pos"):
            example.generate([PROMPT], 3)

    def test_the_data_may_have_another_alignment(self) -> None:
        _, usual = self.example(Llama().file()).generate([PROMPT], 1)
        _, found = self.example(Llama().file({"general.alignment": 8192})).generate([PROMPT], 1)
        self.assertEqual(found.tobytes(), usual.tobytes())

    def test_a_text_stops_at_each_kind_of_end(self) -> None:
        model = Llama()
        first = model.logits([small.START, *PROMPT.encode()])[-1].argmax()
        for token, printed in ((small.END, b""), (small.END + 1, b""), (small.START, b"<s>")):
            output = model.tensors["output.weight"].values()
            output[token] = 2 * output[first]
            example = self.example(model.file(tensors={"output.weight": floats(output)}))
            self.assertEqual(example.run("-n1", PROMPT), PROMPT.encode() + printed + b"\n")

    def test_sentence_pieces_are_printed_as_their_bytes(self) -> None:
        metadata, model = small.sentence_pieces(), Llama(vocabulary=269)
        first = model.logits([small.START])[-1].argmax()
        # "<0xE9>", and the last piece that starts with a space.
        for token, printed in ((0xE9, b"\xe9"), (267, b" ab")):
            output = model.tensors["output.weight"].values()
            output[token] = 2 * output[first]
            example = self.example(model.file(metadata, {"output.weight": floats(output)}))
            self.assertEqual(example.run("-n1", ""), printed + b"\n")

    def test_batches_follow_each_other_and_each_has_its_times(self) -> None:
        example, times = self.example(Llama().file()), self.folder / "times"
        alone = [example.run("-n3", prompt) for prompt in (PROMPT, PROMPT[::-1])]
        both = example.run("-n3", "--batch=1", "--times", times, PROMPT, PROMPT[::-1])
        self.assertEqual(both, b"".join(alone))
        seconds = np.loadtxt(times)
        self.assertEqual(seconds.shape, (2, 3))
        self.assertTrue((np.diff(seconds, prepend=0) > 0).all(), seconds)

    def test_weights_that_are_not_finite_are_reported(self) -> None:
        model = Llama()
        norm = model.tensors["blk.0.ffn_norm.weight"]
        damaged = replace(norm, data=b"\xff" * 4 + norm.data[4:])
        example = self.example(model.file(tensors={"blk.0.ffn_norm.weight": damaged}))
        with self.assertRaisesRegex(RuntimeError, "model.gguf: its logits are not finite"):
            example.run(PROMPT)


if __name__ == "__main__":
    unittest.main()
