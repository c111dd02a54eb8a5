"""The tokenizers of examples/llama, and the files that it refuses. No test launches a kernel.

Usage: test_llama_files.py PROGRAM [TEST...]
"""

import os
import struct
import sys
import tempfile
import unittest
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

import small_llama as small
from gguf_files import FORMATS, Format, Tensor, Value, floats, text
from llama_words import WORDS
from small_llama import MIXED, byte_pairs, sentence_pieces
from text_support import Example, spell

PROGRAM = sys.argv.pop(1)
WHOLE = MIXED.file()


class WithFile(unittest.TestCase):
    def setUp(self) -> None:
        self.file = Path(self.enterContext(tempfile.TemporaryDirectory("'s caf\u00e9"))) / "m.gguf"
        self.example = Example(PROGRAM, self.file)

    def encode(self, metadata: Mapping[str, Value | None], *texts: str) -> list[list[str]]:
        self.file.write_bytes(MIXED.file(metadata))
        tokens = metadata["tokenizer.ggml.tokens"]
        assert isinstance(tokens, list)
        return [[str(tokens[i]) for i in found] for found in self.example.encode(texts)]

    def check_refusals(self, cases: list[tuple[bytes, str]]) -> None:
        for contents, message in cases:
            self.file.write_bytes(contents)
            expected = f"^status 1: llama: .*/m.gguf: .*{message}"
            with self.subTest(message), self.assertRaisesRegex(RuntimeError, expected):
                self.example.run("a")


class BytePairTest(WithFile):
    def test_the_words_of_each_pre_tokenizer(self) -> None:
        for name, texts in WORDS.items():
            metadata = small.vocabulary_of_words(name, texts)
            expected = [[spell(word.encode()) for word in words] for words in texts]
            with self.subTest(name):
                self.assertEqual(self.encode(metadata, *map("".join, texts)), expected)

    def test_only_some_take_a_whole_word_and_start_with_a_token(self) -> None:
        for name, expected in (("smollm", ["a", "bc"]), ("llama-bpe", ["<s>", "abc"])):
            metadata = byte_pairs(name, ["b c", "a b", "ab c"])
            self.assertEqual(self.encode(metadata, "abc"), [expected])

    def test_the_longest_special_token_is_taken_as_it_is_written(self) -> None:
        metadata = byte_pairs("smollm", ["x y"], special=["<\u65e5 x>", "<\u65e5 x>y"])
        found = self.encode(metadata, "x<\u65e5 x>y<\u65e5 x></s><xy")
        self.assertEqual(found, [["x", "<\u65e5 x>y", "<\u65e5 x>", "</s>", "<", "xy"]])

    def test_a_byte_without_a_token_is_an_error(self) -> None:
        metadata = byte_pairs("smollm", ["x y"], alphabet=b"xy")
        self.assertEqual(self.encode(metadata, "yxy"), [["y", "xy"]])
        with self.assertRaisesRegex(RuntimeError, "the byte 0x7A, for which the vocabulary has no"):
            self.encode(metadata, "xz")

    def test_an_empty_prompt_needs_a_start_token(self) -> None:
        changes = {"tokenizer.ggml.add_bos_token": False, "tokenizer.ggml.bos_token_id": None}
        self.file.write_bytes(MIXED.file(changes))
        with self.assertRaisesRegex(RuntimeError, "a prompt is empty, and the model has no token"):
            self.example.run("")


class SentencePieceTest(WithFile):
    def test_the_best_score_is_joined_first_and_then_the_leftmost(self) -> None:
        found = self.encode(sentence_pieces(), "abc", "ccc", "a  ab")
        expected = [["\u2581a", "bc"], ["\u2581", "cc", "c"], ["\u2581a", "\u2581", "\u2581ab"]]
        self.assertEqual(found, [["<s>", *pieces] for pieces in expected])

    def test_other_characters_are_spelled_in_bytes(self) -> None:
        found = self.encode(sentence_pieces(), "\u65e5\u00e9\n")
        self.assertEqual(found, [["<s>", "\u2581", "\u65e5", "<0xC3>", "<0xA9>", "<0x0A>"]])

    def test_each_stretch_between_special_tokens_gets_a_space(self) -> None:
        found = self.encode(sentence_pieces(), "a</s>a", "")
        self.assertEqual(found, [["<s>", "\u2581a", "</s>", "\u2581a"], ["<s>"]])
        flags = {"tokenizer.ggml.add_space_prefix": False, "tokenizer.ggml.add_bos_token": False}
        self.assertEqual(self.encode({**sentence_pieces(), **flags}, "a a"), [["a", "\u2581a"]])

    def test_a_text_must_be_utf_8(self) -> None:
        self.file.write_bytes(MIXED.file(sentence_pieces()))
        with self.assertRaisesRegex(RuntimeError, "status 1: .*UTF-8 error"):
            self.example.run(b"ab \xff")


def patched(place: int, code: str, value: int) -> bytes:
    field = struct.pack(f"<{code}", value)
    return WHOLE[:place] + field + WHOLE[place + len(field) :]


def after(name: str) -> int:
    """Where the fields of a key or a tensor start."""
    return WHOLE.index(text(name)) + len(text(name))


def with_key(key: str, value: Value | None) -> bytes:
    return MIXED.file({key: value})


def with_tensor(name: str, tensor: Tensor | None) -> bytes:
    return MIXED.file(tensors={name: tensor})


class RefusalTest(WithFile):
    def test_what_is_no_file(self) -> None:
        with self.assertRaisesRegex(RuntimeError, "m.gguf: it cannot be opened: No such file"):
            self.example.run("a")
        self.file.mkdir()
        with self.assertRaisesRegex(RuntimeError, "m.gguf: it is not a file"):
            self.example.run("a")

    def test_a_file_that_ends_anywhere(self) -> None:
        ends = [*range(4, 90, 5), *range(90, 7000, 97), len(WHOLE) // 2, len(WHOLE) - 1]
        self.check_refusals(
            [(WHOLE[:end], "cut short .* would end beyond the file") for end in ends]
        )

    def test_a_damaged_header(self) -> None:
        tokens, up = after("tokenizer.ggml.tokens"), after("blk.0.ffn_up.weight")
        # A matrix has its rank, two extents, its type and its offset.
        offset = up + 24
        self.check_refusals(
            [
                (b"", "it is no GGUF file"),
                (b"version https://git-lfs", "it is no GGUF file"),
                (patched(4, "I", 1), "it has version 1 of GGUF"),
                (patched(4, "I", 3 << 24), "it is big-endian"),
                (patched(8, "Q", 2**62), r"its table of \d{19} tensors would end beyond"),
                (patched(16, "Q", 2**64 - 1), r"its \d{20} keys would end beyond"),
                (patched(24, "Q", 2**63), "the name of key 0 would end beyond"),
                (patched(tokens, "I", 13), "'tokenizer.ggml.tokens' has the unknown type 13"),
                (patched(tokens + 4, "I", 9), "'tokenizer.ggml.tokens' is an array of arrays"),
                (patched(tokens + 8, "Q", 2**61), "'tokenizer.ggml.tokens' would end beyond"),
                (WHOLE.replace(b".eos_token", b".bos_token"), "key '.*bos_token_id' twice"),
                (WHOLE.replace(b"0.attn_k", b"0.attn_q"), "tensor 'blk.0.attn_q.weight' twice"),
                (with_key("general.alignment", 24), "alignment is 24, which is no power of two"),
                (patched(up, "I", 2**31), "'blk.0.ffn_up.weight' has 2147483648 axes"),
                (patched(up + 4, "Q", 2**63), r"has the shape \(256, 9223372036854775808\)"),
                (patched(offset, "Q", 8), "'blk.0.ffn_up.weight' is not aligned to 32 bytes"),
                (patched(offset, "Q", 2**64 - 32), "'blk.0.ffn_up.weight' would end beyond"),
                (patched(offset, "Q", 32), "'blk.0.attn_q.weight' overlaps another"),
            ]
        )

    def test_a_wrong_count_in_a_large_file(self) -> None:
        self.file.write_bytes(patched(after("tokenizer.ggml.token_type") + 8, "Q", 2**30))
        os.truncate(self.file, 2**33)
        with self.assertRaisesRegex(RuntimeError, "token_type' would make the header longer than"):
            self.example.run("a")

    def test_models_of_other_kinds(self) -> None:
        cases: list[tuple[str, Value, str]] = [
            ("general.architecture", "qwen2", "its architecture is 'qwen2', and only 'llama'"),
            ("general.architecture", "\x1b" + 999 * "x", r"its architecture is '\?x{63}\.\.\.',"),
            ("split.count", struct.pack("<IH", 2, 3), "it is one of 3 parts"),
            ("llama.expert_count", 8, "it is a mixture of experts"),
            ("llama.rope.scaling.type", "yarn", "it scales RoPE by 'yarn'"),
            ("llama.rope.dimension_count", 8, "another llama.rope.dimension_count is not"),
            ("llama.attention.value_length", 8, "another llama.attention.value_length is not"),
            ("tokenizer.ggml.model", "bert", "its tokenizer is 'bert'"),
            ("tokenizer.ggml.pre", "falcon", "its pre-tokenizer is 'falcon', and only .* 'smollm'"),
        ]
        self.check_refusals([(with_key(key, value), message) for key, value, message in cases])

    def test_wrong_metadata(self) -> None:
        cases: list[tuple[str, Value | None, str]] = [
            ("llama.block_count", None, "it has no llama.block_count"),
            ("llama.block_count", "2", "llama.block_count is a string, and not an integer"),
            ("llama.block_count", 0, "llama.block_count is 0, and must be from 1 to"),
            ("llama.block_count", 2**24, "it has no tensor 'blk.2.attn_norm.weight'"),
            ("llama.block_count", 1, "it has the tensor 'blk.1.attn_k.weight', which is not"),
            ("llama.embedding_length", 2**30, "embedding_length is 1073741824, and must be"),
            ("llama.feed_forward_length", 2**24, r"\(256, 32\), .* asks for \(16777216, 32\)"),
            ("llama.attention.head_count_kv", 3, "its 3 key heads do not divide its 4 heads"),
            ("llama.attention.key_length", 15, "a size of 15, and RoPE needs pairs"),
            ("llama.attention.key_length", 2**24, "which is too large for 4 of them"),
            ("llama.rope.freq_base", float("nan"), "freq_base must be positive and finite"),
            ("llama.rope.scale_linear", -2.0, "scale_linear must be positive and finite"),
            ("tokenizer.ggml.token_type", [1], "token_type has 1 entries for 260 tokens"),
            ("tokenizer.ggml.token_type", [True], "an array of an unused type, and not an array"),
            ("tokenizer.ggml.eos_token_id", 260, "eos_token_id is 260, and there are 260 tokens"),
            ("tokenizer.ggml.bos_token_id", None, "it has no tokenizer.ggml.bos_token_id"),
            ("tokenizer.ggml.merges", ["QQ"], "the merge 'QQ' is not two tokens"),
            ("tokenizer.ggml.merges", ["Z Z"], "the vocabulary has no token 'ZZ'"),
        ]
        self.check_refusals([(with_key(key, value), message) for key, value, message in cases])
        bad_byte = MIXED.file(sentence_pieces()).replace(b"<0x0A>", b"<0x0G>")
        self.check_refusals([(bad_byte, "the token '<0x0G>' is marked as a byte, and names none")])

    def test_wrong_tensors(self) -> None:
        up, norm, freqs = "blk.1.ffn_up.weight", "output_norm.weight", "rope_freqs.weight"

        def labelled(name: str, form: Format) -> bytes:
            return with_tensor(name, replace(MIXED.tensors[name], format=form))

        self.check_refusals(
            [
                (with_tensor(up, None), f"it has no tensor '{up}'"),
                (labelled(up, replace(FORMATS["Q4_K"], number=13)), f"'{up}' holds Q5_K, and only"),
                (labelled(up, replace(FORMATS["F32"], number=999)), "the unknown format 999"),
                (labelled(up, FORMATS["Q4_K"]), "Q4_K, whose blocks do not divide its rows of 32"),
                (labelled(up, FORMATS["Q8_0"]), f"'{up}' overlaps another"),
                (labelled(norm, FORMATS["Q8_0"]), "holds Q8_0, and a vector must hold F32"),
                (
                    with_tensor("blk.0.attn_q.bias", floats(np.ones(64))),
                    "attn_q.bias', which is no",
                ),
                (with_tensor(freqs, floats(np.ones(7))), r"\(7\), and the metadata asks for \(8\)"),
                (with_tensor(freqs, floats(np.ones(8), "F16")), "holds F16, and not F32"),
                (with_tensor(freqs, floats(np.zeros(8))), f"'{freqs}' must be positive and finite"),
            ]
        )

    def test_bad_arguments(self) -> None:
        for arguments in ([], ["--batch=0", "a"], ["--chunk=0", "a"], ["--unknown", "a"]):
            with self.assertRaisesRegex(RuntimeError, "(?s)status 2: .*Usage: example_llama"):
                self.example.run(*arguments)


if __name__ == "__main__":
    unittest.main()
