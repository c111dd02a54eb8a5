// The command line as a whole, `list`, `devices` and `flags`.

#include <iostream>
#include <sstream>

#include "sandbox.hpp"

namespace test {

TEST_CASE_METHOD(Sandbox, "every command's help has examples", "[commands]") {
  for (const std::string command :
       {"dump", "build", "run", "bench", "lint", "list", "devices", "flags", "tuning"}) {
    CHECK_THAT(output({"--help"}), says("\n  " + command + " "));
    const std::string help = output({command, "--help"});
    CHECK_THAT(help.substr(help.find("Examples:")), says("kiln " + command));
  }
  CHECK_THAT(output({"--version"}), Catch::Matchers::Matches("kiln \\d+\\.\\d+\\.\\d+\n"));
}

TEST_CASE_METHOD(Sandbox, "a malformed command line points to the help", "[commands]") {
  CHECK_THAT(refusal({}), says("Usage: kiln"));
  CHECK(refusal({"dmup", "saxpy"}) == "kiln: unknown command 'dmup'. Try 'kiln --help'.\n");
  CHECK(refusal({"dump", "saxpy"}) == "kiln: --emit is required. Try 'kiln dump --help'.\n");
  CHECK_THAT(refusal({"run"}), says("SOURCE is required"));
  CHECK_THAT(refusal({"run", ""}), says("SOURCE is empty"));
  CHECK_THAT(refusal({"--frob", "list"}), says("--frob. Try 'kiln list --help'"));
  CHECK(kiln({"list", "--frob"}).status == 2);
}

TEST_CASE_METHOD(Sandbox, "list tells kernels of one name apart", "[commands]") {
  CHECK(output({"list"}).starts_with("saxpy\nmatmul\n"));
  CHECK_THAT(output({"list", kernels()}), says("scale(Val<f32>, InOut<f32>)\n"
                                               "scale(Val<i32>, InOut<i32>)\n"
                                               "fill(Out<i32>)#1\n"
                                               "fill(Out<i32>)#2\n"
                                               "copy\n"));
  CHECK_THAT(output({"list", kernels(), "--long"}),
             says(place_in_kernels("\"pooled\"") + "pooled(InOut<f32>)\n"));
}

TEST_CASE_METHOD(Sandbox, "devices describes the CPU", "[commands]") {
  CHECK_THAT("\n" + output({"devices"}), says("\ncpu ") && !says("\ncpu      missing"));
}

TEST_CASE_METHOD(Sandbox, "tuning imports and exports choices", "[commands]") {
  const std::string choices = "kiln tuning 1\na GPU\tblur #1\tf32[4*]\twide\n";
  write("in.txt", choices);
  write("newer.txt", "kiln tuning 7\n");
  const auto tuning = [&](const std::string& rest) {
    return shell("KILN_TUNE_DIR=store kiln tuning " + rest);
  };
  CHECK(tuning("export").out == "kiln tuning 1\n");
  CHECK(tuning("import in.txt").out == "imported 1 choice\n");
  CHECK(tuning("export -o out.txt").status == 0);
  CHECK(read("out.txt") == choices);
  const Result newer = tuning("import newer.txt");
  CHECK(newer.status == 1);
  CHECK_THAT(newer.err, says("newer.txt: these tuning results have format version 7"));
  CHECK_THAT(shell("KILN_CACHE_SIZE=0 kiln tuning import in.txt").err, says("Set KILN_TUNE_DIR"));
}

TEST_CASE_METHOD(Sandbox, "lint finds exactly the marked lines, and names the cure", "[lint]") {
  if (shell("command -v clang-query-22").status != 0) {
    std::cout << "SKIPPED: kiln lint: clang-query-22 is not installed\n";
    return;
  }
  std::filesystem::copy(project_file("tests/cli/inputs/host_variables.cpp"), path("it's.cpp"));
  const Result result = kiln({"lint", "it's.cpp", "--", "-DANSWER=42", "-lm", "-fipa-pta"});
  CHECK(result.status == 1);
  CHECK_THAT(result.err, says("findings. A comment NOLINT(CHECK) exempts a line"));
  std::istringstream source(read("it's.cpp"));
  int number = 0;
  for (std::string line; std::getline(source, line);) {
    CAPTURE(line);
    const std::string place = "\nit's.cpp:" + std::to_string(++number) + ": ";
    CHECK(occurrences("\n" + result.out, place) == (line.ends_with("// found") ? 1 : 0));
  }
  CHECK(occurrences(result.out, "\n") == occurrences(read("it's.cpp"), "// found\n"));
  CHECK_THAT(result.out, says("'flag' changes host state") &&
                             says("use Var<T>. [kiln-host-variable]") &&
                             says("auto without &. [kiln-element-reference]") &&
                             says("use exit_unit(). [kiln-bare-return]"));

  write("sound.hpp", "#pragma once\ninline int one() { return 1; }\n");
  CHECK(output({"lint", "sound.hpp"}).empty());
  write("broken.cpp", "int one() { return missing; }\n");
  CHECK_THAT(refusal({"lint", "broken.cpp"}), says("'missing'") && says("does not compile"));
}

TEST_CASE_METHOD(Sandbox, "lint says what it lacks", "[lint]") {
  CHECK_THAT(refusal({"lint", "gone.cpp"}), says("cannot read 'gone.cpp'"));
  write("app.cpp", "");
  const Result result = shell("kiln=$(command -v kiln); PATH=. \"$kiln\" lint app.cpp");
  CHECK(result.status == 1);
  CHECK_THAT(result.err, says("lint needs clang-query") && says("clang-tools-22"));
}

TEST_CASE_METHOD(Sandbox, "output that cannot be written is a failure", "[commands]") {
  const Result result = shell("kiln list > /dev/full");
  CHECK(result.status == 1);
  CHECK_THAT(result.err, says("cannot write to standard output: No space left on device"));
}

TEST_CASE_METHOD(Sandbox, "the examples build with kiln's flags and run", "[flags]") {
  const std::string compiler = GENERATE("g++", "clang++-22");
  if (shell("command -v \"$1\"", {compiler}).status != 0) {
    std::cout << "SKIPPED: the examples under " << compiler << ": " << compiler << " is missing\n";
    return;
  }
  const auto build_and_run = [&](const std::string& line, const std::string& example) {
    const Result result = shell("rm -f a.out && " + line + " && app=$PWD/a.out && cd / && \"$app\"",
                                {compiler, project_file("examples/" + example + ".cpp")});
    CAPTURE(compiler, example, result.err);
    CHECK(result.status == 0);
    CHECK(result.err.empty());
    return result.out;
  };
  CHECK_THAT(build_and_run(R"($1 "$2" $(kiln flags))", "saxpy"), says("12 24 36 (right)"));
  CHECK_THAT(build_and_run(R"($1 $(kiln flags) -Wall -Wextra "$2")", "cube_sums"), says("(right)"));
  CHECK_THAT(build_and_run(R"($1 -c "$2" $(kiln flags --compile) && )"
                           "$1 escape.o $(kiln flags --link)",
                           "escape"),
             says("15000 points (right)"));

  const Result loaded = shell(R"(CXX=$1 kiln run "$2" 0,1 0,1 2 50)",
                              {compiler, project_file("examples/escape.cpp")});
  CHECK(loaded.out == "# argument 3: u32[2]\n50 2\n");
  CHECK(loaded.err.empty());
}

TEST_CASE_METHOD(Sandbox, "the flags work where Kiln's path has spaces and quotes", "[flags]") {
  write("app.cpp",
        "#include <kiln/core/types.hpp>\n"
        "int main() { return kiln::size_of({kiln::Scalar::f32, 4}); }\n");
  const Result result = shell(R"(
      set -e
      built=${KILN_TEST_COMMAND%/bin/kiln}
      mkdir bin lib
      cp "$built/bin/kiln" bin
      cp -RL "$built/include" include
      ln -s "$built"/lib/libkiln.so* lib
      bin/kiln flags
      c++ $(bin/kiln flags) app.cpp
      ./a.out)");
  CAPTURE(result.err);
  CHECK_THAT(result.out, says("/it?s??here?/include ") && says("/it?s??here?/lib "));
  CHECK(result.status == 16);
}

}  // namespace test
