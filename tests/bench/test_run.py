"""Tests of the benchmark driver that time nothing."""

import argparse
import contextlib
import dataclasses
import io
import json
import os
import sys
import tempfile
import time
import unittest
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from unittest import mock
from xml.etree import ElementTree

import chart
import cuda_suites
import latency_suite
import library_suite
import llm_install
import llm_suite
import report
import run
import sass_suite
import scale_suite
import untuned_suite
from peers import CPU_PEERS, BenchError
from sides import Side, choose_cases
from simt_suite import Peers, time_cases

RESULTS = [
    report.Result("first", 1.0, 0.5, {"slow": 20.0, "fast": 8.0}),
    report.Result("second", 4.0, 2.0, {"slow": 2.0, "fast": 3.0}),
]


def side_running(code: str, *values: str) -> Side:
    return Side("Peer", [sys.executable, "-c", code], [{"VALUE": value} for value in values])


class DriverTest(unittest.TestCase):
    def test_each_case_is_compared_with_its_fastest_peer(self) -> None:
        summary = report.summary(RESULTS)
        self.assertIn("Geometric mean: 2.00 with checks, 4.00 without", summary)
        self.assertIn("Worst case: second, 0.50", summary)
        self.assertIn("Cost of checks: +100.0%", summary)

    def test_json_has_a_checked_row_for_each_case_and_peer(self) -> None:
        rows = report.json_rows("simt", "cpu", RESULTS)
        self.assertEqual(len(rows), 4)
        names = {"suite": "simt", "case": "first", "device": "cpu", "peer": "fast"}
        self.assertEqual(rows[1], {**names, "kiln_ms": 1.0, "peer_ms": 8.0})

    def test_a_peer_gets_its_best_setting(self) -> None:
        code = "import os; print('case', os.environ['VALUE'], 'device', sep='\\t')"
        self.assertEqual(side_running(code, "30", "4", "10").time("case"), 4.0)

    def test_a_side_that_fails_is_an_error_with_its_message(self) -> None:
        with self.assertRaisesRegex(BenchError, "Peer failed: wrong result"):
            side_running("raise SystemExit('wrong result')", "").time("case")

    def test_a_case_that_fails_does_not_stop_the_others(self) -> None:
        code = (
            "import sys; assert sys.argv[1] != 'a', 'wrong'; print('b', 0.0625, 'gpu', sep='\\t')"
        )
        side = side_running(code, "")
        kiln = [dataclasses.replace(side, name=name) for name in ("Kiln", "Unchecked")]
        with (
            contextlib.redirect_stdout(io.StringIO()) as table,
            contextlib.redirect_stderr(io.StringIO()) as errors,
            self.assertRaisesRegex(BenchError, "1 of 2 cases failed: a"),
        ):
            time_cases(["a", "b"], *kiln, Peers([side], []), rounds=2)
        self.assertRegex(table.getvalue(), r"\| b +\| +0.0625 \|")
        self.assertNotIn("mean", table.getvalue())
        self.assertRegex(errors.getvalue(), "(?s)a: Kiln failed: .*wrong")

    def test_an_unknown_case_is_refused(self) -> None:
        with self.assertRaisesRegex(BenchError, "no case 'c'. The cases are a, b"):
            choose_cases(["a", "b"], "a,c")

    def test_an_operation_stands_for_its_cases(self) -> None:
        known = ["matmul/1", "matmul/2", "matmul_gelu/3", "sum/4", "sum/5"]
        chosen = library_suite.select_cases(known, "matmul,sum/5")
        self.assertEqual(chosen, ["matmul/1", "matmul/2", "sum/5"])
        with self.assertRaisesRegex(BenchError, "no case 'mat'"):
            library_suite.select_cases(known, "mat")

    def test_the_library_suite_gives_the_cost_of_the_reproducible_mode(self) -> None:
        results = [
            library_suite.Result("a/1", 1.0, 1.21, {"slow": 20.0, "fast": 8.0}),
            library_suite.Result("b/2", 4.0, 4.0, {"only": 2.0}),
        ]
        self.assertRegex(library_suite.row(results[0]), r"8.00 \| +\+21.0% \| +\| slow 20, fast 8")
        summary = library_suite.summary(results)
        self.assertIn("Geometric mean: 2.00\nBy operation: a 8.00, b 0.50\n", summary)
        self.assertIn("Worst case: b/2, 0.50", summary)
        self.assertIn("+10.0% in the mean, and at most +21.0%, on a/1", summary)
        rows = report.json_rows("library", "cpu", results)
        self.assertEqual([row["kiln_ms"] for row in rows], [1.0, 1.0, 4.0])

    def test_the_chart_has_a_bar_for_each_case_against_its_fastest_peer(self) -> None:
        with tempfile.TemporaryDirectory() as name:
            file = Path(name) / "rows.json"
            file.write_text(json.dumps(report.json_rows("a<b", "cpu", RESULTS)))
            picture = ElementTree.fromstring(chart.draw(chart.ratios_in([file])))
        words = [part.text for part in picture if part.text]
        self.assertEqual(words[-5:], ["a<b: mean 2.00", "first", "8.00", "second", "0.50"])
        bars = [part.get("d") for part in picture if part.get("stroke-width")]
        self.assertEqual(bars, ["M290 68H560", "M200 86H290"])

    def test_first_results_count_from_the_start_of_a_process_with_its_cache(self) -> None:
        side = side_running("import os; print(os.environ['KILN_CACHE_DIR'])")
        with mock.patch.object(time, "monotonic", return_value=7.0):
            self.assertEqual(latency_suite.first_results_ms(side, {}, Path("7.25")), 250)

    def test_a_model_is_timed_by_its_median_run_after_the_warm_up(self) -> None:
        # Run i takes 0.128 i seconds for the prompt, and 0.064 i more for the decoded tokens.
        side = side_running(
            "import sys; runs = range(len(sys.argv) - 4)\n"
            "lines = [f'{0.128 * i} {0.13 * i} {0.192 * i}\\n' for i in runs]\n"
            "open(sys.argv[2].partition('=')[2], 'w').writelines(lines)\n"
            "for _ in runs: print(*range(161), '')"
        )
        scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        times = llm_suite.time_phases(side, Path("model"), list(range(161)), scratch)
        self.assertAlmostEqual(times["prompt"], 6)
        self.assertAlmostEqual(times["decode"], 12)
        with self.assertRaisesRegex(BenchError, "other tokens than those that were checked"):
            llm_suite.time_phases(side, Path("model"), [0] * 161, scratch)

    def test_a_model_whose_logits_are_wrong_is_not_timed(self) -> None:
        side = side_running("print(*range(161))")
        sides = [dataclasses.replace(side, name=name) for name in ("Kiln", "llama.cpp")]
        for errors, message in (
            ("[0.01, 0.01]", "Kiln's .* 1.0e-02"),
            ("[0, NaN]", "cpp's .* nan"),
        ):
            reference = side_running(f"print('{errors}')")
            with (
                mock.patch.object(llm_install, "script", return_value=reference),
                self.assertRaisesRegex(BenchError, message),
            ):
                llm_suite.measure(sides, "F16", 1, Path("scratch"))

    def test_machine_code_is_counted_without_its_padding(self) -> None:
        log = "entry function 'f' for 'sm_80'\n 8 bytes spill stores\n Used 12 registers"
        sass = '\t.section\t.text.f,"ax"\n /*0000*/ MOV R1 ;\n /*0010*/ @P0 EXIT ;\n /*0020*/ NOP;'
        self.assertEqual(sass_suite.read_code(log, sass), {"f": sass_suite.Code(12, 2, 8)})

    def test_a_streaming_case_has_its_share_of_the_memory_limit(self) -> None:
        limit = library_suite.MemoryLimit.parse(
            "40.0 GB/s reading two arrays, 30.0 GB/s adding one to the other, 20.0 GB/s copying"
        )
        cases = ["sum/1000x10000-rows", "matmul/1x1000x10000", "softmax/1000x10000", "matmul/2x2x2"]
        least = [limit.least_ms(case) for case in cases]
        self.assertEqual([ms and round(ms, 6) for ms in least], [1, 1, 4, None])
        self.assertIn(" 80% |", library_suite.row(library_suite.Result("a/1", 5, 5, {"b": 1}, 4)))

    def test_the_peers_are_held_to_avx2_only_where_kiln_is(self) -> None:
        for isa, is_held in (("avx2", True), ("", False)):
            with mock.patch.dict(os.environ, KILN_CPU_ISA=isa):
                for peer in CPU_PEERS:
                    values = peer.environments(Path("peer"), 2)[0].values()
                    self.assertEqual(any("avx2" in value for value in values), is_held)

    def test_a_compile_has_its_time_and_memory_or_is_an_error(self) -> None:
        _, memory = scale_suite.cost_of([sys.executable, "-c", "b'x' * 2**27"])
        self.assertGreater(memory, 128)
        with self.assertRaisesRegex(BenchError, "exit.3. failed"):
            scale_suite.cost_of([sys.executable, "-c", "exit(3)"])

    def test_a_peer_that_cannot_be_installed_is_an_error(self) -> None:
        with tempfile.TemporaryDirectory() as name, mock.patch.dict(os.environ, PATH=name):
            folder = Path(name)
            with self.assertRaisesRegex(BenchError, "Install micromamba"):
                CPU_PEERS[0].install(folder)
            (folder / "conda").symlink_to("/bin/false")
            with self.assertRaisesRegex(BenchError, "conda could not install intel-opencl-rt"):
                CPU_PEERS[0].install(folder)


# Stands in for a program of the untuned suite, and logs its process, its side and each request.
# Kiln gets the case `wrong` wrong, and dies without a word at `crash`.
UNTUNED_SIDE = """
import os, pathlib, sys
if "--list" in sys.argv:
    print("given a\\ngiven b\\nfirst c\\nsecond wrong\\nsecond crash")
    sys.exit()
side = os.environ.get("SIDE", "unchecked" if "--unchecked" in sys.argv else "kiln")
ms = {"kiln": 2, "unchecked": 1.6, "intel 0": 9, "intel 8": 4, "pocl": 6}[side]
reference = pathlib.Path(sys.argv[-1])
for verb, case in map(str.split, sys.stdin):
    with open(os.environ["LOG"], "a") as log:
        print(os.getpid(), side, verb, case, sep=",", file=log)
    if verb == "save":
        reference.write_text(case)
    assert reference.read_text() == case
    if (side, case) == ("kiln", "wrong"):
        sys.exit("3 of 4 elements are wrong")
    if (side, case) == ("kiln", "crash"):
        os._exit(7)
    print("a runtime's own line")
    print(case, ms * 4 if (side, case) == ("kiln", "b") else ms, "cores", sep="\\t", flush=True)
"""


class UntunedTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.program = self.folder / "untuned_kiln"
        self.program.write_text(f"#!{sys.executable}{UNTUNED_SIDE}")
        self.program.chmod(0o755)
        self.log, self.rows = self.folder / "log", self.folder / "rows.json"
        peers = [
            Side("Intel", [str(self.program)], [{"SIDE": "intel 0"}, {"SIDE": "intel 8"}]),
            Side("PoCL", [str(self.program)], [{"SIDE": "pocl"}]),
        ]
        self.enterContext(mock.patch.dict(os.environ, LOG=str(self.log), KILN_DEVICE="cpu"))
        self.enterContext(mock.patch("untuned_suite.cpu_peers", return_value=Peers(peers, [])))

    def bench(self, *words: str) -> tuple[int, str]:
        """The exit status and all that was printed."""
        common = ["run.py", "untuned", "--programs", str(self.folder), "--json", str(self.rows)]
        with (
            mock.patch.object(sys, "argv", [*common, *words]),
            contextlib.redirect_stdout(io.StringIO()) as text,
            contextlib.redirect_stderr(text),
        ):
            return run.main(), text.getvalue()

    def requests(self) -> list[list[str]]:
        return [line.split(",") for line in self.log.read_text().splitlines()]

    def test_each_batch_has_its_own_figures_and_each_case_its_rows(self) -> None:
        status, text = self.bench("--cases", "given,c")
        self.assertEqual(status, 0, text)
        self.assertIn(
            "Batch given, 2 of 2 cases\nGeometric mean: 1.00 with checks, 2.50 without\n"
            "Worst case: b, 0.50 with checks\nCost of checks: +150.0%",
            text,
        )
        self.assertRegex(text, r"Batch first, 1 of 1 cases\n.* 2.00 .*\n.*: c, 2.00 .*\n.*\+25.0%")
        self.assertNotIn("Batch second", text)
        rows = json.loads(self.rows.read_text())
        self.assertEqual([row["case"] for row in rows], ["a", "a", "b", "b", "c", "c"])
        names = {"suite": "untuned", "case": "a", "device": "cpu", "peer": "Intel"}
        self.assertEqual(rows[0], {**names, "kiln_ms": 2, "peer_ms": 4})

    def test_a_case_has_one_reference_and_a_setting_one_process(self) -> None:
        self.bench("--cases", "a,c", "--rounds", "2")
        sides = ["kiln", "unchecked", "intel 0", "intel 8", "pocl"]
        turns = [["intel 0", "save"]] + [[side, "time"] for side in sides] * 2
        expected = [[*turn, case] for case in "ac" for turn in turns]
        self.assertEqual([request[1:] for request in self.requests()], expected)
        processes = {request[0] for request in self.requests()}
        self.assertEqual(len(processes), len(sides))
        self.assertEqual([each for each in processes if Path("/proc", each).exists()], [])

    def test_a_process_is_stopped_between_its_turns(self) -> None:
        server = untuned_suite.Server([str(self.program), str(self.folder / "reference")], {})
        self.addCleanup(server.close)
        for verb in ("save", "time"):
            self.assertEqual(server.ask(verb, "a"), ("2", "cores"))
            change = os.waitid(os.P_PID, server.process.pid, os.WSTOPPED | os.WEXITED)
            self.assertEqual(change and change.si_code, os.CLD_STOPPED)

    def test_a_wrong_result_or_a_crash_fails_the_run_and_the_other_cases_go_on(self) -> None:
        status, text = self.bench("--cases", "second,a")
        self.assertEqual(status, 1)
        self.assertIn("wrong: Kiln failed: 3 of 4 elements are wrong\n", text)
        self.assertIn("crash: Kiln failed: exit status 7\n", text)
        self.assertRegex(text, r"\| a +\| +2.00 \|.*\nbench: 2 of 3 cases failed: wrong, crash")
        self.assertNotIn("mean", text)
        self.assertFalse(self.rows.exists())

    def test_a_batch_stands_for_its_cases(self) -> None:
        batches = untuned_suite.read_batches("given a\ngiven b\nfirst c")
        self.assertEqual(untuned_suite.select_cases(batches, None), ["a", "b", "c"])
        self.assertEqual(untuned_suite.select_cases(batches, "b,first,given"), ["b", "c", "a"])
        with self.assertRaisesRegex(BenchError, "no case or batch 'd'. .* given, first. .* a, b"):
            untuned_suite.select_cases(batches, "a,d")

    def test_another_device_is_refused_by_name(self) -> None:
        for device in ("cuda", "vulkan", "check"):
            message = f"bench: untuned has no peer for the device '{device}'. Use cpu.\n"
            self.assertEqual(self.bench("--device", device), (1, message))


# Stands in for gpu_turns.py. The case `crash` ends its process.
TURNS = """
import json, sys
print(json.dumps({"copy_rate": 2000.0, "peers": "none"}))
for case in sys.argv[1:]:
    if case == "crash":
        sys.exit(3)
    ms = {"Kiln": {"default": 2.0, "reproducible": 3.0}, "Peer": {"slow": 9.0, "fast": 1.0}}
    print(json.dumps({"case": case, "ms": ms, "faults": [], "least_bytes": 1e9}))
"""


class GpuTableTest(unittest.TestCase):
    def table_of(self, outcomes: Iterable[dict[str, Any]]) -> tuple[cuda_suites.LibraryTable, str]:
        table = cuda_suites.LibraryTable(is_emulated=False)
        with contextlib.redirect_stdout(io.StringIO()) as text:
            for outcome in outcomes:
                table.add(outcome)
        return table, text.getvalue()

    def test_the_cases_after_one_that_ends_its_process_still_run(self) -> None:
        command = [sys.executable, "-c", TURNS]
        table, text = self.table_of(cuda_suites.outcomes_of(command, ["a", "crash", "b"], {}))
        self.assertEqual([result.case for result in table.results], ["a", "b"])
        self.assertEqual(table.failed, ["crash"])
        self.assertIn("crash: its process ended with the status 3", text)
        self.assertRegex(text, r"\| b +\| +2 \| +0.50 \| +\+50.0% \| +25% \| Peer 1 \|")

    def test_sides_that_cannot_start_are_not_started_again_for_each_case(self) -> None:
        with self.assertRaisesRegex(BenchError, "could not start: status 4"):
            list(cuda_suites.outcomes_of([sys.executable, "-c", "exit(4)"], ["a", "b"], {}))

    def test_cuda_cpp_gets_its_best_setting_and_a_side_with_no_time_is_an_error(self) -> None:
        answers = {"--list": "fine lost", "--describe": "A card", "lost": "1\t1\tnan\t1"}
        options = argparse.Namespace(programs=Path(), rounds=2, cases="fine")
        with (
            mock.patch.object(Side, "run", lambda _, words, __: answers.get(words[0], "4 1 3 2")),
            mock.patch.multiple(cuda_suites, Nvcc=mock.MagicMock(), program=mock.DEFAULT),
            contextlib.redirect_stdout(io.StringIO()) as text,
            contextlib.redirect_stderr(text),
        ):
            results = cuda_suites.run_simt(options, Path())
            self.assertEqual(results, [report.Result("fine", 4, 1, {"CUDA C++": 2})])
            options.cases = None
            cuda_suites.run_latency(options, Path())
            with self.assertRaisesRegex(BenchError, "1 of 2 cases failed: lost"):
                cuda_suites.run_simt(options, Path())
        self.assertRegex(text.getvalue(), r"\| launch \| +4 \| +0.50 \| CUDA C\+\+ 2 \|")
        self.assertIn("lost: a side could not be timed", text.getvalue())

    def test_a_case_with_no_row_is_listed_with_the_reason(self) -> None:
        kiln = {"default": 2.0, "reproducible": 2.0}
        table, text = self.table_of(
            [
                {"case": "a", "ms": {}, "faults": [], "left_out": "no fp8"},
                {"case": "b", "ms": {"Kiln": kiln}, "faults": ["Peer failed"]},
                {"case": "c", "ms": {"Kiln": kiln, "Peer": {"way": -1e-4}}, "faults": []},
            ]
        )
        self.assertEqual((table.results, table.failed), ([], ["b", "c"]))
        self.assertRegex(text, "a: left out: no fp8\nb: only these.*\nb: Peer failed\nc: .*noise")

    def test_the_sweep_is_set_beside_its_peer_and_does_not_count(self) -> None:
        ms = {"Kiln": {"tuned": 4.0, "in pairs": 2.0}, "cuBLAS": {"plain": 1.0}}
        table, text = self.table_of([{"case": "matmul_sweep/1", "ms": ms, "faults": []}])
        self.assertEqual(table.results, [])
        self.assertRegex(text, r"cuBLAS 1 \|\n\| - in pairs +\| +2 \| +0.50 .*\n\| - tuned .* 0.25")

    def test_a_product_has_its_rate(self) -> None:
        result = library_suite.Result("matmul/1000x1000x1000", 0.004, 0.004, {"cuBLAS": 0.0025})
        self.assertIn("TFLOP/s: Kiln 500, cuBLAS 800", cuda_suites.teraflops(result))


if __name__ == "__main__":
    unittest.main()
