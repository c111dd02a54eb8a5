"""Texts, as the words that each pre-tokenizer cuts them into.

check_llama.py holds them against llama.cpp.
"""

from text_support import WORDS as GPT2_WORDS

WORDS = {
    "gpt-2": GPT2_WORDS,
    "smollm": [
        ["It", "'s", " ", "4", "2", "nd", ",", "  ", "7", "\n", " up", " I", "'", "M", "!\u00bf"],
        ["a", " ", " b", "\n\n", "\u0663", "\u00bd", "\u65e5\u672c", "\t", "\t", "c", "  "],
    ],
    "llama-bpe": [
        ["I", "'M", "E", " they", "'re", " ", "123", "456", "7", "th", "(of", " ...\n\n", "-it"],
        ["a", " \n \n", " ", " b", "\tc", "\r\n", "camelCase", "!!", "\u65e5\u672c", "  "],
    ],
    "tekken": [
        ["camel", "Case", " HTTPServer", "'s", " ", "1", "2", "3", " ;\n/", "x", " cafe\u0301"],
        ["a", " \n \n", " ", " b", "\tc", "!!", "\u65e5\u672c", " UP", "  "],
    ],
}
