#include "sandbox.hpp"

namespace test {
namespace {

namespace fs = std::filesystem;

Words dump_of(const std::string& kernel, const std::string& stage, const Words& more = {}) {
  Words words = {"dump", kernels(), "--kernel", kernel, "--emit", stage};
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

}  // namespace

TEST_CASE_METHOD(Sandbox, "each stage is shown in its own language", "[dump]") {
  const auto saxpy = [&](const std::string& stage, const std::string& target) {
    return output({"dump", "saxpy", "--emit", stage, "--target", target});
  };
  CHECK(saxpy("ir", "cpu").starts_with("kir 1\nkernel \"saxpy\"("));
  CHECK(saxpy("opt", "cpu").starts_with("kir 1\nkernel \"saxpy\"("));
  CHECK(saxpy("opt", "cpu") != saxpy("ir", "cpu"));
  CHECK_THAT(saxpy("remarks", "cpu-avx2"), says("kernel 'saxpy' runs 32 units in lockstep"));
  CHECK_THAT(saxpy("remarks", "sm_80"),
             says("the check of argument 2 stays") && !says("argument 3"));
  CHECK_THAT(saxpy("llvm", "cpu-sse"), says("target triple = \"x86_64"));
  CHECK_THAT(saxpy("asm", "cpu-neon"), says("fmul") && says(".4s"));
  CHECK_THAT(saxpy("llvm", "sm_75"), says("target triple = \"nvptx64"));
  CHECK_THAT(saxpy("asm", "cpu-avx512"), says("vmulps") && says("zmm"));
  CHECK_THAT(saxpy("asm", "cpu-sse"), says("mulps") && !says("ymm"));
  CHECK_THAT(saxpy("ptx", "sm_90a"), says(".target sm_90a"));
  CHECK(saxpy("asm", "sm_90a") == saxpy("ptx", "sm_90a"));
  CHECK(saxpy("binary", "cpu").starts_with("\177ELF"));
  CHECK_THAT(saxpy("binary", "sm_75"), says(".target sm_75"));
  CHECK_THAT(saxpy("spirv", "vulkan1.3"), says("OpEntryPoint GLCompute"));
  CHECK(saxpy("binary", "vulkan1.3").starts_with("\x03\x02\x23\x07"));
  CHECK_THAT(saxpy("llvm", "gfx942"), says("amdgpu_kernel"));
  CHECK_THAT(saxpy("asm", "gfx1100"), says("s_endpgm"));
  CHECK(saxpy("binary", "gfx90a").starts_with("\177ELF"));
}

TEST_CASE_METHOD(Sandbox, "the target is the CPU, sm_80 for PTX, or vulkan1.3 for SPIR-V",
                 "[dump]") {
  CHECK_THAT(output({"dump", "saxpy", "--emit", "llvm"}), says("-unknown-linux-gnu"));
  CHECK_THAT(output({"dump", "saxpy", "--emit", "ptx"}), says(".target sm_80"));
  CHECK_THAT(output({"dump", "saxpy", "--emit", "spirv"}), says("OpMemoryModel"));
}

TEST_CASE_METHOD(Sandbox, "--rank gives a tensor its axes", "[dump]") {
  CHECK_THAT(output(dump_of("count_up", "ir")), says("kernel \"count_up\""));
  CHECK_THAT(refusal(dump_of("count_up", "ir", {"--rank", "3"})),
             says("kernels.cpp:") && says("rank 3"));
}

TEST_CASE_METHOD(Sandbox, "the IR shows a pooled local being reused", "[dump]") {
  // Both kernels have three Vars. Their lifetimes are disjoint in the first, and overlap in the
  // second.
  CHECK(occurrences(output(dump_of("pooled", "ir")), "ref<local f32>") == 1);
  CHECK(occurrences(output(dump_of("unpooled", "ir")), "ref<local f32>") == 3);
}

TEST_CASE_METHOD(Sandbox, "passes shows the IR after each pass", "[dump]") {
  const std::string text = output(dump_of("pooled", "passes"));
  REQUIRE(text.starts_with("// as recorded\n" + output(dump_of("pooled", "ir"))));
  const size_t promoted = text.find("\n// after promote_locals\nkir 1\n");
  REQUIRE(promoted != std::string::npos);
  CHECK_THAT(text.substr(promoted), !says("ref<local f32>") && says(": no change\n"));
}

TEST_CASE_METHOD(Sandbox, "KILN_DUMP and KILN_OPT act on dump too", "[dump]") {
  const std::string optimised = output({"dump", "saxpy", "--emit", "ptx"});
  CHECK(shell("KILN_DUMP=stages kiln dump saxpy --emit ptx").out == optimised);
  CHECK_FALSE(fs::is_empty(path("stages")));
  CHECK_THAT(shell("KILN_OPT=0 kiln dump saxpy --emit ptx").out,
             says(".entry") && !says(optimised));
}

TEST_CASE_METHOD(Sandbox, "a dumped .kir dumps and runs again", "[dump]") {
  const std::string stage = GENERATE("ir", "opt");
  output({"dump", "saxpy", "--emit", stage, "--cube", "2", "-o", "k.kir"});
  CHECK(output({"dump", "k.kir", "--emit", "ir"}) == read("k.kir"));
  CHECK_THAT(output({"dump", "k.kir", "--emit", "asm"}), says("mulps"));
  CHECK(output({"run", "k.kir", "2", "1,2,3", "10,20,30"}) == "# argument 3: f32[3]\n12 24 36\n");
  CHECK_THAT(refusal({"dump", "k.kir", "--emit", "ir", "--cube", "4"}), says("for cubes of 2x1x1"));
  CHECK_THAT(refusal({"dump", "k.kir", "--emit", "ir", "--large"}), says("recorded already"));
}

TEST_CASE_METHOD(Sandbox, "a .kir fits any target, unless it has read or been tuned to one",
                 "[dump]") {
  output(dump_of("pooled", "ir", {"-o", "k.kir"}));
  CHECK_THAT(output({"dump", "k.kir", "--emit", "ptx"}), says(".target sm_80"));
  output(dump_of("pooled", "opt", {"--target", "cpu-sse", "-o", "k.kir"}));
  CHECK_THAT(refusal({"dump", "k.kir", "--emit", "ptx"}), says("k.kir is IR for cpu-sse only"));
  output(dump_of("plane_width", "ir", {"--target", "sm_90a", "-o", "k.kir"}));
  CHECK_THAT(output({"dump", "k.kir", "--emit", "ptx"}), says(".target sm_90a"));
  CHECK_THAT(refusal({"dump", "k.kir", "--emit", "asm", "--target", "cpu"}), says("sm_90a"));
}

TEST_CASE_METHOD(Sandbox, "flags choose the cube and the launch's facts", "[dump]") {
  CHECK_THAT(output({"dump", "saxpy", "--emit", "ir"}),
             says("inout align 16) cube(256, 1, 1) small distinct"));
  CHECK_THAT(output({"dump", "saxpy", "--emit", "ir", "--cube", "8x4x2", "--large"}),
             says("cube(8, 4, 2) distinct"));
  CHECK_THAT(
      output({"dump", "saxpy", "--emit", "ir", "--cube", "8,4", "--overlap", "--align", "1"}),
      says("inout align 4) cube(8, 4, 1) small @"));
}

TEST_CASE_METHOD(Sandbox, "constants are given in order or by position, or assumed aloud",
                 "[dump]") {
  const Result assumed = kiln(dump_of("constants", "ir", {"--const", "-2"}));
  CHECK_THAT(assumed.out, says("-1983:i32"));
  CHECK_THAT(assumed.err, says("assuming 1 for argument 3 of kernel 'constants' (Const<u8>)") &&
                              says("default-constructed value for argument 4") &&
                              !says("argument 2"));
  CHECK_THAT(output(dump_of("constants", "ir", {"--const", "5", "--const", "2=4"})),
             says("4057:i32"));
  CHECK_THAT(refusal(dump_of("constants", "ir", {"--const", "3=256"})),
             says("takes a whole number from 0 to 255, not '256'"));
  CHECK_THAT(refusal(dump_of("constants", "ir", {"--const", "1=0"})), says("N= of 2 or 3"));
  CHECK_THAT(refusal(dump_of("constants", "ir", {"--const", "2=0", "--const", "2=1"})),
             says("twice"));
  CHECK_THAT(refusal(dump_of("pooled", "ir", {"--const", "1"})), says("has no Const"));
}

TEST_CASE_METHOD(Sandbox, "markers are given, or assumed aloud", "[dump]") {
  const Result assumed = kiln(dump_of("copy", "ir"));
  CHECK_THAT(assumed.out, says("ref<global f32x4>"));
  CHECK_THAT(assumed.err, says("assuming f32 for Any<0>") && says("assuming a width of 4"));
  const Result given = kiln(dump_of("copy", "ir", {"--type", "u8", "--width", "0=16"}));
  CHECK_THAT(given.out, says("ref<global u8x16>"));
  CHECK(given.err.empty());
  CHECK_THAT(refusal(dump_of("copy", "ir", {"--type", "f128"})), says("unknown type 'f128'"));
  CHECK_THAT(refusal(dump_of("copy", "ir", {"--width", "3"})), says("lanes, not '3'"));
}

TEST_CASE_METHOD(Sandbox, "what cannot be emitted is refused by name", "[dump]") {
  CHECK_THAT(refusal(dump_of("pooled", "spirv", {"--target", "sm_80"})), says("such as vulkan1.3"));
  CHECK_THAT(refusal(dump_of("pooled", "llvm", {"--target", "vulkan1.3"})), says("is not one"));
  CHECK_THAT(refusal(dump_of("pooled", "sass")),
             says("unknown stage 'sass'") && says("opt, remarks"));
  CHECK_THAT(refusal(dump_of("pooled", "ptx", {"--target", "cpu"})), says("'cpu' is not one"));
  CHECK_THAT(refusal(dump_of("pooled", "asm", {"--target", "sm_1"})),
             says("unknown target 'sm_1'") && says("sm_80"));
  CHECK_THAT(refusal(dump_of("pooled", "ir", {"--align", "3"})), says("16 bytes, not 3"));
  CHECK_THAT(refusal(dump_of("pooled", "ir", {"--cube", "16x"})), says("not '16x'"));
}

TEST_CASE_METHOD(Sandbox, "a cube or shared array beyond the target's limit is refused", "[dump]") {
  CHECK_THAT(refusal(dump_of("pooled", "ptx", {"--cube", "64x32"})),
             says(place_in_kernels("\"pooled\"")) && says("2048 units: sm_80 allows 1 to 1024"));
  CHECK_THAT(refusal(dump_of("pooled", "ir", {"--cube", "0"})), says("cubes of 0 units"));
  CHECK_THAT(refusal(dump_of("pooled", "ir", {"--cube", "4294967297"})), says("4294967297 units"));
  CHECK_THAT(refusal(dump_of("reverse", "ptx", {"--const", "100000"})),
             says("kernels.cpp:") && says("400000") && says("shared") && says("sm_80"));
}

TEST_CASE_METHOD(Sandbox, "-o writes the whole file or nothing", "[dump]") {
  write("old.ptx", "precious");
  refusal(dump_of("reverse", "ptx", {"--const", "100000", "-o", "old.ptx"}));
  refusal(dump_of("reverse", "ptx", {"--const", "100000", "-o", "new.ptx"}));
  const Result cut_short =
      shell("trap '' XFSZ; ulimit -f 1; kiln dump saxpy --emit ptx -o old.ptx");
  CHECK(cut_short.err == "kiln: cannot write 'old.ptx': File too large.\n");
  CHECK(read("old.ptx") == "precious");
  CHECK(files() == Words{"old.ptx"});
  CHECK_THAT(refusal(dump_of("pooled", "ir", {"-o", "gone/k.kir"})),
             says("cannot write 'gone/k.kir': No such file"));
  CHECK_THAT(refusal(dump_of("pooled", "ir", {"-o", "."})), says("Is a directory"));
}

TEST_CASE_METHOD(Sandbox, "-o keeps links, permissions, pipes and the source", "[dump]") {
  const std::string ir = output(dump_of("pooled", "ir"));
  const auto mode = fs::perms::owner_all | fs::perms::group_read;
  write("real.kir", "");
  fs::permissions(path("real.kir"), mode);
  fs::create_symlink("real.kir", path("link.kir"));
  CHECK(output(dump_of("pooled", "ir", {"-o", "link.kir"})).empty());
  CHECK(read("real.kir") == ir);
  CHECK(fs::status(path("real.kir")).permissions() == mode);
  CHECK(shell("kiln dump real.kir --emit ir -o /dev/fd/1 | cat").out == ir);

  fs::copy_file(kernels(), path("mine.so"));
  CHECK_THAT(refusal({"dump", "mine.so", "--emit", "binary", "-o", "./mine.so"}),
             says("would replace the kernel's source"));
}

}  // namespace test
