#include "sandbox.hpp"

namespace test {

TEST_CASE_METHOD(Sandbox, "each combination is a variant, beside its fallback", "[build]") {
  output({"build", kernels(), "--kernel", "reverse", "--target", "sm_80", "--cube", "32,8x8",
          "--const", "2=64,128", "-o", "a.kbin"});
  const std::string listed = output({"list", "a.kbin", "--long"});
  CHECK(occurrences(listed, "\n  sm_80 ") == 8);
  CHECK(
      listed.starts_with("reverse\n  sm_80 cube 32x1x1 (f32 align 16, 64)\n"
                         "  sm_80 cube 32x1x1 (f32 align 4, 64) large overlap\n"));
  CHECK_THAT(listed, says("sm_80 cube 8x8x1 (f32 align 16, 128)\n"));
}

TEST_CASE_METHOD(Sandbox, "cpu is every instruction set, and a build gives the same bytes again",
                 "[build]") {
  for (const char* file : {"a.kbin", "b.kbin"}) {
    output({"build", "saxpy", "--target", "cpu,gfx942", "--no-fallback", "-o", file});
  }
  CHECK(read("a.kbin") == read("b.kbin"));
  CHECK_THAT(output({"list", "a.kbin", "-l"}),
             says("cpu-avx512 ") && says("cpu-avx2 ") && says("cpu-sse ") && says("gfx942 "));
}

TEST_CASE_METHOD(Sandbox, "Vulkan code asks only for the features that it uses", "[build]") {
  const auto listed = [&](const char* type) {
    output({"build", kernels(), "--kernel", "copy", "--type", type, "--width", "1", "--target",
            "vulkan1.3", "--no-fallback", "-o", "a.kbin"});
    return output({"list", "a.kbin", "-l"});
  };
  CHECK_THAT(listed("i32"), !says("int8") && !says("float64") && !says("plane_ops"));
  CHECK_THAT(listed("u8"), says(" needs int8"));
}

TEST_CASE_METHOD(Sandbox, "--add keeps other variants, and replaces equal ones", "[build]") {
  const auto add = [&](const std::string& source, const char* kernel, const char* target) {
    return kiln({"build", source, "--kernel", kernel, "--target", target, "--no-fallback", "--add",
                 "-o", "a.kbin"});
  };
  add("saxpy", "saxpy", "sm_80");
  add(kernels(), "scale<i32>", "sm_80");
  add("saxpy", "saxpy", "sm_75,sm_80");
  CHECK(output({"list", "a.kbin"}) == "saxpy\nscale(Val<i32>, InOut<i32>)\n");
  CHECK(occurrences(output({"list", "a.kbin", "-l"}), "\n  sm_") == 3);

  const std::string before = read("a.kbin");
  write("other.kir", "kir 1\nkernel \"saxpy\"() cube(1, 1, 1) {\nexit\n}\n");
  CHECK_THAT(add("other.kir", "saxpy", "sm_80").err, says("with other parameters"));
  CHECK(read("a.kbin") == before);
}

TEST_CASE_METHOD(Sandbox, "a routine is built for each type, beside the file's kernels",
                 "[build]") {
  output({"build", "saxpy", "--target", "sm_80", "-o", "a.kbin"});
  Words words = {"build",    "softmax", "8x64",  "--axis", "1",      "--type",       "f16,f32",
                 "--target", "sm_80",   "--add", "-o",     "a.kbin", "--no-fallback"};
  output(words);
  CHECK(output({"list", "a.kbin"}) == "saxpy\nnormalize (for load_routines)\n");
  const std::string exact = output({"list", "a.kbin", "-l"});
  CHECK(occurrences(exact, "(struct, f16 rank 2") == 1);
  CHECK(occurrences(exact, "(struct, f32 rank 2") == 1);
  output(words);
  CHECK(output({"list", "a.kbin", "-l"}) == exact);
  words.pop_back();
  output(words);
  CHECK_THAT(output({"list", "a.kbin", "-l"}), says("(struct, f16 rank 2 strided"));
}

TEST_CASE_METHOD(Sandbox, "a stated input may have its own type, and may be the output",
                 "[build]") {
  output(
      {"build", "gather", "8x64", "5:i32", "--target", "sm_80", "--no-fallback", "-o", "a.kbin"});
  CHECK_THAT(output({"list", "a.kbin", "-l"}), says("i32 rank 2") && !says("i64 rank"));
  output({"build", "softmax", "8x64", "--target", "sm_80", "-o", "a.kbin"});
  CHECK_THAT(output({"list", "a.kbin", "-l"}), says("rows, f32, f32, f32) overlap\n"));
}

TEST_CASE_METHOD(Sandbox, "a .kir is built with the facts of its own header", "[build]") {
  output(
      {"dump", "saxpy", "--emit", "ir", "--cube", "64", "--align", "8", "--large", "-o", "a.kir"});
  output({"build", "a.kir", "--target", "sm_80", "-o", "a.kbin"});
  CHECK(output({"list", "a.kbin", "-l"}) ==
        "saxpy\n  sm_80 cube 64x1x1 (f32, f32 align 8, f32 align 8) large\n");
}

TEST_CASE_METHOD(Sandbox, "what cannot be built is refused, and no file is left", "[build]") {
  const auto why = [&](Words words) {
    words.insert(words.begin(), {"build", "-o", "a.kbin"});
    return refusal(words);
  };
  CHECK_THAT(why({"saxpy"}), says("name what to build for"));
  CHECK_THAT(why({"saxpy", "--target", "cpu,sm_1"}), says("unknown target 'sm_1'"));
  CHECK_THAT(why({"saxpy", "--device", "check"}), says("interprets kernels"));
  CHECK_THAT(why({"matmul", "--target", "cpu", "--rank", "3"}),
             says("takes only its inputs' shapes"));
  CHECK_THAT(why({"matmul", "4x5", "6x7", "--target", "cpu"}), says("cannot be multiplied"));
  CHECK_THAT(why({"softmax", "4,5", "--target", "cpu"}), says("is a list of numbers"));
  CHECK_THAT(why({"softmax", "4x5:f33", "--target", "cpu"}), says("unknown type 'f33'"));
  CHECK_THAT(why({"softmax", "0x5", "--target", "cpu"}), says("launch no kernel"));
  CHECK_THAT(why({"softmx", "4x5", "--target", "cpu"}), says("The built-ins are"));
  CHECK_THAT(why({"saxpy", "4x5", "--target", "cpu"}), says("is not a routine of the library"));
  CHECK_THAT(why({kernels(), "--target", "sm_80"}),
             says(place_in_kernels("kernel(\"constants\"")) && says("cannot compare structs"));
  CHECK_THAT(refusal({"build", "saxpy", "--target", "cpu", "-o", "app.cpp"}),
             says("ends in .kbin"));
  CHECK(files().empty());

  write("a.kbin", "kilnbin\n");
  CHECK_THAT(why({"saxpy", "--target", "cpu", "--add"}), says("a.kbin is truncated"));
  CHECK_THAT(refusal({"run", "a.kbin"}), says("is compiled already"));
}

}  // namespace test
