#include "compile_errors/compiler.hpp"

#include <algorithm>
#include <fstream>
#include <regex>
#include <sstream>

#include "core/settings.hpp"
#include "support/catch.hpp"
#include "support/shell.hpp"

namespace compile_errors {
namespace {

constexpr const char* kernel_head =
    "(Val<i32> a, Val<i32> b, Val<u32> u, Val<f32> f, Val<Line<f32, 4>> line, In<i32> in, "
    "Out<i32> out, InOut<i32> both)";
constexpr const char* host_head =
    "(Device device, Grid grid, Buffer<f32> floats, Buffer<i32> ints, int n, "
    "Kernel<Val<i32>, InOut<f32>> scale)";

/// A plain report fits on a screen, and one mistake does not set off a chain of errors.
constexpr int most_lines = 30;
constexpr int most_errors = 2;

class Compiler {
 public:
  /// Kiln's headers are precompiled, which makes each check several times as quick.
  Compiler() {
    std::ofstream(header_) << "#include <algorithm>\n#include <kiln/blocks.hpp>\n"
                              "using namespace kiln;\n"
                              "struct Pair { i32 a, b; };\nKILN_STRUCT(Pair, a, b);\n";
    const test::Outcome outcome = run({"-x", "c++-header", header_, "-o", header_ + ".gch"});
    INFO(outcome.output);
    REQUIRE(outcome.status == 0);
  }

  /// Compiles a function for each body. The first body is on line 2 of `user.cpp`.
  test::Outcome check(const char* head, const std::vector<std::string>& bodies) const {
    const std::string source = folder_.path() / "user.cpp";
    std::ofstream file(source);
    for (size_t i = 0; i < bodies.size(); ++i) {
      file << "void function_" << i << head << " {\n" << bodies[i] << "\n}\n";
    }
    file.close();
    return run({"-fsyntax-only", "-include", header_, source});
  }

 private:
  static test::Outcome run(const std::vector<std::string>& arguments) {
    const std::string compiler = kiln::setting("KILN_TEST_CXX").value_or("c++");
    std::vector<std::string> words = {"env",   "LC_ALL=C",    compiler, "-std=c++20",
                                      "-Wall", "-Wno-unused", "-I",     KILN_INCLUDE_FOLDER};
    words.insert(words.end(), arguments.begin(), arguments.end());
    return test::run_command(words);
  }

  test::TemporaryFolder folder_;
  std::string header_ = folder_.path() / "prelude.hpp";
};

std::vector<std::string> errors_in(const std::string& output) {
  std::vector<std::string> errors;
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    if (const size_t start = line.find(": error: "); start != line.npos) {
      errors.push_back(line.substr(start));
    }
  }
  return errors;
}

void check_report(const Mistake& mistake, const test::Outcome& outcome) {
  INFO(mistake.wrong << "\n" << outcome.output);
  const std::vector<std::string> errors = errors_in(outcome.output);
  if (outcome.status == 0 || errors.empty()) {
    FAIL_CHECK("the compiler reported no error");
    return;
  }
  if (mistake.message.starts_with("kiln:")) {
    CHECK_THAT(errors.front(), test::says(mistake.message));
  } else {
    CHECK(std::regex_search(errors.front(), std::regex(mistake.message)));
  }
  const bool names_the_line = outcome.output.find("user.cpp:2:") != std::string::npos;
  CHECK(names_the_line);
  CHECK(std::ssize(errors) <= most_errors);
  CHECK(std::ranges::count(outcome.output, '\n') <= most_lines);
}

void check_all(const char* head, const std::vector<Mistake>& mistakes) {
  static const Compiler compiler;
  std::vector<std::string> twins;
  for (const Mistake& mistake : mistakes) {
    check_report(mistake, compiler.check(head, {mistake.wrong}));
    twins.push_back(mistake.right);
  }
  const test::Outcome outcome = compiler.check(head, twins);
  CHECK(outcome.status == 0);
  INFO(outcome.output);
  CHECK(outcome.output.empty());
}

}  // namespace

void check_in_kernel(const std::vector<Mistake>& mistakes) {
  check_all(kernel_head, mistakes);
}

void check_on_host(const std::vector<Mistake>& mistakes) {
  check_all(host_head, mistakes);
}

}  // namespace compile_errors
