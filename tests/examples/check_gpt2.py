"""examples/gpt2 on the published model, against Hugging Face transformers.

Usage: check_gpt2.py PROGRAM FOLDER [TEST...]
"""

import subprocess
import sys
import unicodedata
import unittest
from pathlib import Path

import torch
import transformers

from text_support import END, WORDS, Example, relative_error

EXAMPLE = Example(sys.argv.pop(1), Path(sys.argv.pop(1)))
TOKENIZER = transformers.AutoTokenizer.from_pretrained(EXAMPLE.model)
COUNT = 50
PROMPTS = [
    "The history of the kiln begins",
    "Hello",
    "In a small village by the sea, there lived an old potter who had never once sold a bowl. "
    "Every morning she",
    "def fibonacci(n):\n    if n < 2:",
    "Le caf\u00e9 est tr\u00e8s",
    "\u65e5\u672c\u8a9e\u306e\u6587\u7ae0\u306f",
    "1, 2, 3, 5, 8,",
    "Q: Why doesn't ice sink?\nA:",
]


class RealModelTest(unittest.TestCase):
    def test_logits_and_greedy_tokens(self) -> None:
        model = transformers.GPT2LMHeadModel.from_pretrained(EXAMPLE.model, dtype=torch.float32)
        texts, logits = EXAMPLE.generate(PROMPTS, COUNT)
        (alone,), (alone_logits,) = EXAMPLE.generate(PROMPTS[:1], COUNT)
        cases = zip([*PROMPTS, PROMPTS[0]], [*texts, alone], [*logits, alone_logits], strict=True)
        errors = []
        for prompt, text, found in cases:
            expected = model.generate(
                **TOKENIZER(prompt, return_tensors="pt"),
                do_sample=False,
                max_new_tokens=COUNT,
                output_logits=True,
                return_dict_in_generate=True,
                pad_token_id=TOKENIZER.eos_token_id,
            )
            self.assertEqual(len(expected.logits), COUNT, prompt)
            self.assertEqual(text, expected.sequences[0].tolist(), prompt)
            errors += map(relative_error, found, torch.cat(expected.logits).numpy())
        print(f"\nThe logits differ by at most {max(errors):.1e} of their scale.")
        self.assertLess(max(errors), 1e-3)

    def test_each_prompt_has_the_same_bits_alone_and_in_a_batch_of_8(self) -> None:
        self.assertEqual(EXAMPLE.differ_in_a_batch(PROMPTS, COUNT, range(8)), [])


class RealTokenizerTest(unittest.TestCase):
    def check(self, texts: list[str]) -> None:
        for first in range(0, len(texts), 8):
            some = texts[first : first + 8]
            for text, found in zip(some, EXAMPLE.encode(some), strict=True):
                # A failed assertEqual would take minutes to show two such lists.
                self.assertTrue(found == TOKENIZER.encode(text, verbose=False), ascii(text[:40]))

    def test_the_words_of_the_small_test(self) -> None:
        splitter = TOKENIZER.backend_tokenizer.pre_tokenizer
        for words in WORDS:
            text = "".join(words)
            self.assertEqual([text[a:b] for _, (a, b) in splitter.pre_tokenize_str(text)], words)

    def test_the_manual(self) -> None:
        pages = [page.read_text() for page in (Path(__file__).parents[2] / "docs").glob("*.md")]
        self.assertGreater(len(pages), 5)
        self.check([*pages, *map("".join, WORDS), f"a {END} b{END}{END}'s <|end", ""])

    def test_every_character_beside_each_kind_of_neighbour(self) -> None:
        assigned = [
            c
            for c in map(chr, range(1, 0x110000))
            if unicodedata.category(c) not in ("Cn", "Cs", "Co")
        ]
        # PCRE2, which grep uses too, may know an older Unicode than Python does.
        newer = subprocess.run(
            ["env", "LC_ALL=C.UTF-8", "grep", "-aP", r"\p{Cn}"],
            input="\n".join(assigned).encode(),
            capture_output=True,
            check=False,
        ).stdout.decode()
        characters = sorted(set(assigned) - set(newer.split()))
        print(f"\n{len(assigned) - len(characters)} of {len(assigned)} characters are too new.")
        self.assertGreater(len(characters), 140_000)
        lines = [f"a{c}'s  {c}1{c}{c}. {c}\n\n" for c in characters]
        self.check(["".join(lines[i : i + 2000]) for i in range(0, len(lines), 2000)])


if __name__ == "__main__":
    unittest.main()
