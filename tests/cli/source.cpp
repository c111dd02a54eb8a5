// Each kind of SOURCE, and the choice of a kernel in it.

#include "sandbox.hpp"

namespace test {
namespace {

std::string program(const std::string& rest) {
  return "#include <kiln/kiln.hpp>\nusing namespace kiln;\n" + rest + "\n";
}

}  // namespace

TEST_CASE_METHOD(Sandbox, "a C++ file is compiled with its flags, and its main is not run",
                 "[source]") {
  const std::string name = "my \"app\" it's $(touch x);.cpp";
  write(name, program(R"(#include "value.hpp"
      const auto put = kernel("put", [](Out<i32> x) { x[0] = value + EXTRA; });
      void in_another_file();
      int main() { std::puts("main ran"); in_another_file(); })"));
  const std::string line = R"(TMPDIR=$PWD KILN_CACHE_DIR=cache KILN_CACHE_SIZE=100000000 \
      kiln run "$1" --cube 1 1 -- -I "my headers" "-DEXTRA=1 + 2")";
  write("my headers/value.hpp", "constexpr int value = 40;");
  CHECK(shell(line, {name}).out == "# argument 1: i32[1]\n43\n");
  // This one comes from the cache, since a compilation would now fail for want of an assembler.
  write("broken/as", "#!/bin/sh\nexit 1\n");
  CHECK(shell("chmod +x broken/as; PATH=$PWD/broken:$PATH; " + line, {name}).out ==
        "# argument 1: i32[1]\n43\n");
  CHECK(files() == Words{"broken", "cache", name, "my headers"});
}

TEST_CASE_METHOD(Sandbox, "a header is a source too, and CXX may have arguments", "[source]") {
  write("k.hpp", "#pragma once\n" + program("inline const auto k = kernel(NAME, [] {});"));
  const Result result = shell(R"(CXX='c++ -DNAME="idle"' kiln list k.hpp)");
  CHECK(result.out == "idle\n");
  CHECK(result.err.empty());
}

TEST_CASE_METHOD(Sandbox, "further files follow the dashes", "[source]") {
  write("k.cpp", program(R"(extern const char* name; const auto k = kernel(name, [] {});)"));
  write("name.cpp", R"(const char* name = "from_elsewhere";)");
  CHECK_THAT(refusal({"list", "k.cpp"}), says("undefined symbol: name. Add the file"));
  CHECK(output({"list", "k.cpp", "--", "name.cpp"}) == "from_elsewhere\n");
}

TEST_CASE_METHOD(Sandbox, "a C++ error is shown with its line, and only the first", "[source]") {
  write("bad.cpp", "\nint a = first_mistake;\nint b = second_mistake;\n");
  CHECK_THAT(refusal({"dump", "bad.cpp", "--emit", "ir"}),
             says("bad.cpp:2:") && says("first_mistake") && !says("second_mistake") &&
                 says("kiln: bad.cpp does not compile."));
}

TEST_CASE_METHOD(Sandbox, "a mistake found while recording has its line", "[source]") {
  write("k.cpp", program("const auto k = kernel(\"k\", [](InOut<u32> x) {\n x[0] = -1; });"));
  CHECK_THAT(refusal({"dump", "k.cpp", "--emit", "ir"}), says("kiln: k.cpp:4: ") && says("-1"));
}

TEST_CASE_METHOD(Sandbox, "a source that cannot be used says why", "[source]") {
  write("empty.cpp", "int main() {}");
  write("throws.cpp", "#include <stdexcept>\nint x = (throw std::runtime_error(\"no data\"), 1);");
  write("text.so",
        "This is not a shared object, although it is long enough to have an ELF header.");
  write("folder.kir/file", "");
  CHECK_THAT(refusal({"list", "empty.cpp"}), says("empty.cpp makes no kernel at namespace scope"));
  CHECK_THAT(refusal({"list", "throws.cpp"}), says("throws.cpp") && says("no data"));
  CHECK(refusal({"list", "text.so"}) == "kiln: cannot load text.so: invalid ELF header.\n");
  CHECK_THAT(refusal({"list", "gone.cpp"}), says("cannot read 'gone.cpp': No such file"));
  CHECK_THAT(refusal({"list", "folder.kir"}), says("cannot read 'folder.kir': Is a directory"));
  CHECK_THAT(refusal({"list", "sapxy"}), says("'sapxy' is not a") && says("built-ins are: saxpy"));
  CHECK_THAT(refusal({"list", "saxpy", "--", "-O2"}), says("'saxpy' is not a C++ file"));
  CHECK_THAT(refusal({"list", "empty.cpp", "--", "-fsyntax-only"}), says("made no shared object"));
  CHECK_THAT(shell("CXX=no-such-c++ kiln list empty.cpp").err,
             says("cannot run the C++ compiler 'no-such-c++'"));
  CHECK_THAT(shell("TMPDIR=gone kiln list empty.cpp").err, says("cannot make a folder in 'gone'"));
}

TEST_CASE_METHOD(Sandbox, "a malformed .kir is reported with its line", "[source]") {
  write("bad.kir", "kir 1\nkernel \"k\"() cube(1, 1, 1) {\n  frobnicate\n}\n");
  CHECK_THAT(refusal({"dump", "bad.kir", "--emit", "ptx"}),
             says("bad.kir:3: ") && says("frobnicate"));
  write("EMPTY.KIR", "");
  CHECK_THAT(refusal({"run", "EMPTY.KIR"}), says("EMPTY.KIR:1: expected the format's version"));
}

TEST_CASE_METHOD(Sandbox, "a shared object is found by a bare name", "[source]") {
  std::filesystem::create_symlink(kernels(), path("mine.so"));
  CHECK_THAT(output({"list", "mine.so"}), says("pooled\n"));
}

TEST_CASE_METHOD(Sandbox, "--kernel takes what list prints, or the types", "[source]") {
  const auto ir_of = [&](const std::string& name) {
    return output({"dump", kernels(), "--kernel", name, "--emit", "ir"});
  };
  CHECK_THAT(ir_of("scale(Val<f32>, InOut<f32>)"), says("\"scale\"(%0: f32"));
  CHECK_THAT(ir_of("scale(Val<i32>,InOut<i32>)"), says("\"scale\"(%0: i32"));
  CHECK_THAT(ir_of("scale<i32>"), says("\"scale\"(%0: i32"));
  CHECK_THAT(output({"run", kernels(), "--kernel", "fill(Out<i32>)#2", "3"}), says("\n2 2 2\n"));
}

TEST_CASE_METHOD(Sandbox, "an unknown or ambiguous kernel lists the choices", "[source]") {
  CHECK_THAT(refusal({"run", kernels()}), says("Give --kernel one of:") && says("\n  pooled\n"));
  CHECK_THAT(refusal({"run", kernels(), "--kernel", "scale"}),
             says("2 kernels that match 'scale'") && says("\n  scale(Val<i32>, InOut<i32>)") &&
                 !says("pooled"));
  CHECK_THAT(refusal({"run", kernels(), "--kernel", "scale<u8>"}), says("no kernel 'scale<u8>'"));
  CHECK(refusal({"run", "saxpy", "--kernel", "daxpy"}) ==
        "kiln: saxpy has no kernel 'daxpy'. It has:\n  saxpy\n");
}

}  // namespace test
