"""The project's own lint checks fire where they should, and only there."""

import json
import os
import re
import shutil
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "scripts"))

import clang_checks  # noqa: E402
import floors  # noqa: E402


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


class Floors(unittest.TestCase):
    def faults(self, file, include, header=None):
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder), {header or "unused": "", file: f"\n#include {include}\n"})
            return "".join(floors.faults(Path(folder), file))

    def test_names_the_line_and_the_rule(self):
        self.assertEqual(
            self.faults("src/ir/a.cpp", '"runtime/b.hpp"', "src/runtime/b.hpp"),
            "src/ir/a.cpp:2: includes runtime/b.hpp, but ir/ may not include runtime/, "
            "which is above it.",
        )

    def test_refuses_each_kind_of_wrong_include(self):
        for file, include, header, reason in [
            ("src/core/a.cpp", '"../ir/b.hpp"', "src/ir/b.hpp", "above it"),
            ("src/ir/a.cpp", "<kiln/kiln.hpp>", "include/kiln/kiln.hpp", "above it"),
            ("src/frontend/a.cpp", '"backends/b.hpp"', "src/backends/b.hpp", "only runtime/jit"),
            ("tools/a.cpp", '"backends/b.hpp"', "src/backends/b.hpp", "only runtime/jit"),
            ("src/runtime/a.cpp", '"ir/b.hpp"', "src/ir/b.hpp", "without the compiler"),
            ("src/kernels/a.cpp", '"core/b.hpp"', "src/core/b.hpp", "public DSL"),
            ("include/kiln/core/a.hpp", "<fmt/core.h>", None, "a dependency"),
            ("include/kiln/core/a.hpp", '"core/b.hpp"', "src/core/b.hpp", "a private one"),
        ]:
            with self.subTest(file=file, include=include):
                self.assertIn(reason, self.faults(file, include, header))

    def test_allows_what_points_down(self):
        for file, include, header in [
            ("src/ir/a.cpp", '"core/b.hpp"', "src/core/b.hpp"),
            ("src/runtime/jit/a.cpp", '"backends/b.hpp"', "src/backends/b.hpp"),
            ("src/kernels/a.cpp", "<kiln/kiln.hpp>", "include/kiln/kiln.hpp"),
            ("src/core/a.cpp", "<fmt/core.h>", None),
            ("tests/a.cpp", '"backends/b.hpp"', "src/backends/b.hpp"),
        ]:
            with self.subTest(file=file, include=include):
                self.assertEqual(self.faults(file, include, header), "")

    def test_keeps_backends_out_of_the_ir(self):
        line = "if (target.backend == Backend::cpu) {\n"
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder), {"src/ir/a.cpp": line, "src/backends/a.cpp": line})
            [fault] = floors.faults(Path(folder), "src/ir/a.cpp")
            self.assertIn("src/ir/a.cpp:1: names a backend", fault)
            self.assertEqual(list(floors.faults(Path(folder), "src/backends/a.cpp")), [])

    def test_refuses_a_crowded_folder(self):
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder), {f"tools/{number}.cpp": "" for number in range(16)})
            self.assertEqual(list(floors.crowding(Path(folder), "tools")), [])
            write(Path(folder), {"tools/one_more.hpp": ""})
            [fault] = floors.crowding(Path(folder), "tools")
            self.assertIn("tools: has 17 sources, and the most is 16", fault)


class WithClang(unittest.TestCase):
    def setUp(self):
        for tool in ("clang-query-22", "clang-scan-deps-22", "clang-tidy-22"):
            if shutil.which(tool) is None:
                print(f"SKIPPED: tests of the clang lint checks: {tool} is not installed")
                self.skipTest(tool)
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.enterContext(mock.patch.dict(os.environ, XDG_CACHE_HOME=str(self.folder / "cache")))

    def unit(self, source, flags):
        database = self.folder / "commands.json"
        entry = {"directory": "/", "file": str(source), "command": f"c++ {flags} -c '{source}'"}
        database.write_text(json.dumps([entry]))
        return clang_checks.load_units(database, {source})[0]

    def test_the_query_finds_exactly_the_bare_returns_of_blocks(self):
        source = ROOT / "tests/cli/inputs/bare_returns.cpp"
        lines = enumerate(source.read_text().splitlines(), 1)
        marked = [number for number, line in lines if line.endswith("// found")]
        unit = self.unit(source, f"-std=c++20 '-I{ROOT}/include'")
        self.assertTrue(clang_checks.needs_query(unit, ROOT))
        report = clang_checks.bare_returns(unit)
        self.assertEqual(sorted(map(int, re.findall(r"\.cpp:(\d+): ", report))), marked)
        self.assertIn("use exit_unit()", report)

    def test_a_pass_holds_in_another_checkout_until_something_changes(self):
        config = "Checks: -*,modernize-use-nullptr\nWarningsAsErrors: '*'\nHeaderFilterRegex: .*\n"
        clean = {".clang-tidy": config, "a.cpp": '#include "a.hpp"\n', "a.hpp": "int* p;\n"}

        def check(checkout, changes, flags=""):
            root = self.folder / checkout
            write(root, clean | changes)
            unit = self.unit(root / "a.cpp", f"'-I{root}' {flags}")
            objections, ran = clang_checks.Checker(root).run(clang_checks.tidy, [unit])
            return "".join(objections), ran

        self.assertEqual(check("one", {}), ("", 1))
        self.assertEqual(check("another one", {}), ("", 0))
        self.assertEqual(check("one", {}, "-DX"), ("", 1))
        self.assertEqual(check("one", {".clang-tidy": config + "# changed\n"}), ("", 1))
        for _ in range(2):
            self.assertIn("use nullptr", check("one", {"a.hpp": "int* p = 0;\n"})[0])

    def check_folder(self, sources):
        """The objections, and the names of the files that clang-tidy ran on."""
        checks = "modernize-use-nullptr,misc-unused-using-decls,readability-duplicate-include"
        root = self.folder / "sources"
        write(root, sources | {".clang-tidy": f"Checks: -*,{checks}\nWarningsAsErrors: '*'\n"})
        write(root, {"a.hpp": "#pragma once\nnamespace n { int f(); }\n"})
        ran = []

        def tidy(unit):
            ran.append(unit.source.name)
            return clang_checks.tidy(unit)

        units = [self.unit(root / name, "") for name in sources]
        return "".join(clang_checks.Checker(root).run(tidy, units)[0]), sorted(ran)

    def test_a_folders_sources_are_checked_in_one_run(self):
        sources = {f"{name}.cpp": f'#include "a.hpp"\nint {name};' for name in "abc"}
        self.assertEqual(self.check_folder(sources), ("", ["joined.cpp"]))
        self.assertEqual(self.check_folder(sources), ("", []))

    def test_a_fault_among_joined_sources_has_its_own_file_and_line(self):
        for line, message in [
            ("int* p = 0;", "use nullptr"),
            ("using n::f;", "using decl 'f' is unused"),
            ('#include "a.hpp"', "duplicate include"),
        ]:
            with self.subTest(line):
                clean = f"// {line}\n"
                sources = {"a.cpp": clean, "b.cpp": f'#include "a.hpp"\n{line}\n', "c.cpp": clean}
                objections, _ = self.check_folder(sources)
                self.assertRegex(objections, rf"sources/b\.cpp:2:\d+: error: {message}")
                self.assertNotIn("joined", objections)

    def test_sources_that_clash_pass_apart(self):
        seen = {"a.cpp": "static int x = 1;\n", "b.cpp": "static int x = 2;\n"}
        self.assertEqual(self.check_folder(seen), ("", ["a.cpp", "b.cpp"]))
        unseen = {"a.cpp": "enum { x };\n", "b.cpp": "enum { x };\n"}
        self.assertEqual(self.check_folder(unseen), ("", ["a.cpp", "b.cpp", "joined.cpp"]))


if __name__ == "__main__":
    unittest.main()
