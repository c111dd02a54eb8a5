"""Checks or formats the given files, or all of the project's. Run it as ./dev lint or format."""

import argparse
import os
import sys
from pathlib import Path

import clang_checks
import floors
from clang_checks import LintError
from joined_sources import Unit

ROOT = Path(__file__).resolve().parent.parent
CPP = (".cpp", ".hpp", ".h", ".cu")
PYTHON = (".py", ".pyi")
RUFF = [sys.executable, "-m", "ruff"]


def project_files() -> list[Path]:
    """What git tracks or would track."""
    listing = clang_checks.run(
        ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], str(ROOT)
    )
    if listing.returncode != 0:
        raise LintError(f"git could not list the project's files: {listing.stderr}")
    files = {ROOT / name for name in listing.stdout.split("\0")}
    return sorted(file for file in files if file.is_file())


def chosen_files(names: list[Path], everything: list[Path]) -> list[Path]:
    for name in names:
        if not any(file.is_relative_to(name) for file in everything):
            raise LintError(f"{name} is not a file or folder of the project.")
    return [file for file in everything if not names or any(map(file.is_relative_to, names))]


def is_shell(file: Path) -> bool:
    with file.open("rb") as stream:
        first = stream.readline(100).rstrip()
    return file.suffix == ".sh" or (first.startswith(b"#!") and first.endswith(b"sh"))


def is_test(file: Path) -> bool:
    return file.is_relative_to(ROOT / "tests")


def report(name: str, objections: list[str], detail: str) -> bool:
    for text in objections:
        print(text.rstrip().replace(f"{ROOT}/", ""))
    print(f"{name}: {'FAILED' if objections else 'ok'} ({detail})", flush=True)
    return not objections


def tool(name: str, command: list[str], files: list[Path]) -> bool:
    if not files:
        return True
    result = clang_checks.run([*command, *files])
    objections = [result.stdout + result.stderr] if result.returncode != 0 else []
    return report(name, objections, f"{len(files)} files")


def covering(units: list[Unit], files: list[Path]) -> list[Unit]:
    """The units of the chosen sources, and for a header that none of them reads, one that does."""
    chosen = [unit for unit in units if unit.source in files]
    for header in files:
        if not any(header in unit.reads for unit in chosen):
            readers = [unit for unit in units if header in unit.reads]
            readers.sort(key=lambda unit: (unit.source.stem != header.stem, len(unit.reads)))
            chosen += readers[:1]
    return chosen


def check_compiled(files: list[Path], everything: list[Path]) -> bool:
    has_header = any(file.suffix != ".cpp" for file in files)
    database = ROOT / "build/compile_commands.json"
    all_units = clang_checks.load_units(database, set(everything if has_header else files))
    # Under tests/, a source that no target builds is a test's input, and may not compile.
    built = {unit.source for unit in all_units}
    unbuilt = [
        f"{file}: no target builds it, so clang-tidy cannot check it."
        for file in files
        if file.suffix == ".cpp" and file not in built and not is_test(file)
    ]
    units = covering(all_units, files)
    checker = clang_checks.Checker(ROOT)
    objections, ran = checker.run(clang_checks.tidy, units)
    tidy = report(
        "clang-tidy", objections + unbuilt, f"{len(units)} files, {len(units) - ran} cached"
    )
    suspects = [unit for unit in units if clang_checks.needs_query(unit, ROOT)]
    objections, ran = checker.run(clang_checks.bare_returns, suspects)
    detail = f"{len(suspects)} files that could match, {len(suspects) - ran} cached"
    return report("bare returns", objections, detail) and tidy


def check_floors(files: list[Path]) -> bool:
    faults = [text for file in files for text in floors.faults(ROOT, str(file.relative_to(ROOT)))]
    for folder in sorted({file.parent.relative_to(ROOT) for file in files}):
        faults += floors.crowding(ROOT, str(folder))
    return report("floors", faults, f"{len(files)} files")


def lint(files: list[Path], everything: list[Path]) -> bool:
    cpp = [file for file in files if file.suffix in CPP]
    python = [file for file in files if file.suffix in PYTHON]
    typed = [file for file in python if not is_test(file)]
    passed = [
        tool("clang-format", ["clang-format-22", "--dry-run", "--Werror"], cpp),
        tool("shellcheck", ["shellcheck", "--external-sources"], list(filter(is_shell, files))),
        tool("ruff check", [*RUFF, "check", "--output-format=concise"], python),
        tool("ruff format", [*RUFF, "format", "--check"], python),
    ]
    # Each top folder is a program of its own, and two may have modules of one name.
    for folder in sorted({file.relative_to(ROOT).parts[0] for file in typed}):
        inside = [file for file in typed if file.is_relative_to(ROOT / folder)]
        passed.append(tool(f"mypy {folder}", [sys.executable, "-m", "mypy", "--strict"], inside))
    if cpp:
        passed += [check_floors(cpp), check_compiled(cpp, everything)]
    return all(passed)


def reformat(files: list[Path]) -> bool:
    python = [file for file in files if file.suffix in PYTHON]
    passed = [
        tool("clang-format", ["clang-format-22", "-i"], [f for f in files if f.suffix in CPP]),
        tool("ruff imports", [*RUFF, "check", "--select=I", "--fix"], python),
        tool("ruff format", [*RUFF, "format"], python),
    ]
    return all(passed)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev lint", description=__doc__)
    parser.add_argument("--format", action="store_true", help="rewrite instead of checking")
    parser.add_argument("files", nargs="*", type=Path, help="files or folders; default: all")
    arguments = parser.parse_args()
    names = [name.resolve() for name in arguments.files]
    os.chdir(ROOT)
    try:
        everything = project_files()
        files = chosen_files(names, everything)
        return 0 if (reformat(files) if arguments.format else lint(files, everything)) else 1
    except (LintError, FileNotFoundError) as error:
        print(f"lint: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
