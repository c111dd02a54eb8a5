"""src/exports.map names what the public headers declare and the command needs, and no more."""

import json
import os
import re
import subprocess
import unittest
from pathlib import Path

INCLUDE = Path(os.environ["INCLUDE"])
FUNCTIONS = (
    "FunctionDecl",
    "CXXMethodDecl",
    "CXXConstructorDecl",
    "CXXDestructorDecl",
    "CXXConversionDecl",
)


def output_of(*command, text=None):
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def symbols(path, which):
    lines = output_of("nm", "-D", which, "--format=just-symbols", path).split()
    return {line for line in lines if "kiln" in line}


def names(mangled):
    """Qualified names without parameters, as exports.map has them."""
    plain = output_of("c++filt", "--no-params", text="\n".join(mangled))
    return set(re.sub(r"\[abi:\w+\]", "", plain).splitlines())


def declarations():
    """The functions that the headers declare and do not define, and the names of all classes."""
    source = "".join(f'#include "{header}"\n' for header in sorted(INCLUDE.rglob("*.h*")))
    flags = ["-std=c++20", "-fsyntax-only", f"-I{INCLUDE}", "-x", "c++", "-"]
    dump = ["-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=kiln"]
    text = output_of(os.environ["CLANG"], *flags, *dump, text=source)
    declared, defined, classes = set(), set(), set()

    def visit(node):
        inner = node.get("inner", [])
        if node["kind"] in FUNCTIONS and "mangledName" in node:
            flagged = {"isImplicit", "explicitlyDefaulted", "explicitlyDeleted", "pure"} & set(node)
            has_body = any(part.get("kind") == "CompoundStmt" for part in inner)
            (defined if flagged or has_body else declared).add(node["mangledName"])
        elif node["kind"] in ("NamespaceDecl", "CXXRecordDecl", "FriendDecl", "LinkageSpecDecl"):
            classes.update([node.get("name")] if node.get("completeDefinition") else [])
            for part in inner:
                visit(part)

    for tree in json.loads("[" + text.replace("\n}\n{", "\n},\n{") + "]"):
        visit(tree)
    return declared - defined, classes


class Exports(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.declared, cls.classes = declarations()

    def test_every_declared_function_is_exported(self):
        self.assertIn("kiln::Device::open", names(self.declared))
        missing = self.declared - symbols(os.environ["LIBRARY"], "--defined-only")
        self.assertEqual(names(missing), set(), "Add these to src/exports.map.")

    def test_nothing_else_is_but_what_the_command_needs(self):
        wanted = names(self.declared | symbols(os.environ["COMMAND"], "--undefined-only"))
        # Which of these the command calls depends on what its compiler leaves out.
        wanted |= {f"kiln::ir::Function::{name}" for name in ("Function", "~Function", "operator=")}
        # The Python package, which a build may lack, launches modules through these.
        wanted |= {f"kiln::detail::ModuleState::{name}" for name in ("ModuleState", "find")}
        for library in ("LIBRARY", "RUNTIME"):
            extra = {
                name
                for name in names(symbols(os.environ[library], "--defined-only")) - wanted
                if not (" for " in name and name.split("::")[-1] in self.classes)
            }
            self.assertEqual(extra, set(), library)


if __name__ == "__main__":
    unittest.main(verbosity=2)
