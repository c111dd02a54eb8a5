// The library's routines by name. tests/onnx compares most of their results with an outside suite.

#include "sandbox.hpp"

namespace test {

TEST_CASE_METHOD(Sandbox, "list gives each built-in with its arguments", "[builtins]") {
  const std::string names = "\n" + output({"list"});
  for (const std::string name :
       {"sum",           "mean",     "product",   "min",         "max",
        "argmax",        "argmin",   "scan",      "softmax",     "log_softmax",
        "layer_norm",    "rms_norm", "copy",      "convert",     "transpose",
        "gather",        "add",      "gelu",      "random_bits", "random_uniform",
        "random_normal", "matmul",   "attention", "quantize",    "dequantize"}) {
    CHECK_THAT(names, says("\n" + name + "\n"));
  }
  CHECK(output({"list", "mean", "--long"}) == "mean X [--axis A] [--keep] [--to TYPE]: the mean\n");
}

TEST_CASE_METHOD(Sandbox, "a built-in derives its output's shape and type", "[builtins]") {
  CHECK(output({"run", "sum", "1,2,3"}) == "# output 1: f32[]\n6\n");
  CHECK(output({"run", "sum", "200,100", "--type", "u8", "--keep"}) == "# output 1: u64[1]\n300\n");
  CHECK(output({"run", "argmin", "4,-2,3", "--to", "i32"}) == "# output 1: i32[]\n1\n");
  CHECK(output({"run", "scan", "1,3,2", "--op", "max"}) == "# output 1: f32[3]\n1 3 3\n");
  CHECK(output({"run", "subtract", "5,7", "-1"}) == "# output 1: f32[2]\n6 8\n");
  CHECK(output({"run", "convert", "1.001,", "--to", "bf16"}) == "# output 1: bf16[1]\n1\n");
  CHECK(output({"run", "gather", "10,20,30", "-1,0"}) == "# output 1: f32[2]\n30 10\n");
  CHECK(output({"run", "copy", "1,2", "2x2"}) == "# output 1: f32[2x2]\n1 2\n1 2\n");
}

TEST_CASE_METHOD(Sandbox, "nothing is computed in a type narrower than --to", "[builtins]") {
  output({"run", "copy", "1,", "--type", "f16", "-o", "half.npy"});
  output({"run", "copy", "16777216,1", "1x2", "-o", "row.npy"});
  output({"run", "copy", "1", "2x1", "-o", "ones.npy"});
  output({"run", "copy", "300", "1x1", "--type", "i16", "-o", "short.npy"});
  output({"run", "copy", "1", "1x1", "-o", "one.npy"});
  output({"run", "transpose", "row.npy", "-o", "column.npy"});
  // One word of four bytes, the first of them 3.
  output({"run", "copy", "3", "1x1", "--type", "i32", "-o", "word.npy"});
  output({"run", "copy", "16777215", "1x1", "-o", "scale.npy"});
  for (const auto& [line, result] : std::vector<std::pair<std::string, std::string>>{
           {"add 200,100 200,100 --type u8 --to f32", "400 200"},
           {"subtract 1 2 --type u32 --to i64", "-1"},
           {"multiply 100000 100000 --type i32 --to i64", "10000000000"},
           {"divide 1,2,3 2 --type i64 --to f32", "0.5 1 1.5"},
           {"divide -7 2 --type i8 --to i32", "-3"},
           {"add 16777216 1 --type f32 --to f64", "16777217"},
           {"add 16777216 1 --type f32 --to i32", "16777217"},
           {"add 9007199254740992 1 --to i64", "9007199254740993"},
           {"multiply half.npy 0.1 --to f32", "0.1"},
           {"convert 0.1 --to f64", "0.1"},
           {"sqrt 2 --type u8 --to f64", "1.4142135623730951"},
           {"sum 200,200 --type u8 --to f32", "400"},
           {"sum row.npy --to i32", "16777217"},
           {"product 200,200 --type u8 --to f32", "40000"},
           {"mean 1,2 --type i32 --to f32", "1.5"},
           {"max 1,200 --type u8 --to f32", "200"},
           {"scan 200,200 --type u8 --to f32", "200 400"},
           {"scan 1,3,2 --op max --type f16 --to i8", "1 3 3"},
           {"softmax 7,7 --type i8 --to f32", "0.5 0.5"},
           {"rms_norm 1,1 --epsilon 0 --weight 0.1 --to f64", "0.1 0.1"},
           {"matmul row.npy ones.npy --to f64", "16777217"},
           {"matmul short.npy short.npy --to f32", "90000"},
           {"attention one.npy ones.npy column.npy --to f64", "8388608.5"},
           {"dequantize word.npy scale.npy --to f64", "50331645 0 0 0"},
           {"matmul one.npy word.npy --scales scale.npy --to f64", "50331645 0 0 0"},
       }) {
    const Result done = shell("kiln run " + line);
    CAPTURE(line, done.err);
    CHECK_THAT(done.out, says("]\n" + result + "\n"));
  }
}

TEST_CASE_METHOD(Sandbox, "the result of one built-in is the file of the next", "[builtins]") {
  output({"run", "copy", "1,2", "2x2", "-o", "a.npy"});
  output({"run", "transpose", "a.npy", "-o", "b.npy"});
  CHECK(output({"run", "matmul", "b.npy", "a.npy", "-o", "c.npy"}).empty());
  CHECK(output({"run", "sum", "c.npy", "--axis", "1"}) == "# output 1: f32[2]\n6 12\n");
}

TEST_CASE_METHOD(Sandbox, "a product takes a bias, an activation and quantised words",
                 "[builtins]") {
  output({"run", "copy", "7,-14,0,2,4,6,8,10", "2x8", "-o", "b.npy"});
  output({"run", "copy", "1,2", "1x2", "-o", "a.npy"});
  output(
      {"run", "quantize", "b.npy", "--bits", "4", "--block", "1x0", "-o", "w.npy", "-o", "s.npy"});
  CHECK(output({"run", "copy", "s.npy"}) == "# output 1: f32[2x1]\n2\n2\n");
  CHECK_THAT(output({"run", "dequantize", "w.npy", "s.npy", "--bits", "4", "--block", "1x0"}),
             says("f32[2x8]\n8 -14 0 2 4 6 8 10\n"));
  CHECK_THAT(output({"run", "matmul", "a.npy", "w.npy", "--scales", "s.npy", "--bits", "4",
                     "--block", "1x0", "--bias", "1", "--activation", "relu"}),
             says("f32[1x8]\n25 0 1 7 13 19 25 31\n"));
  CHECK_THAT(refusal({"run", "matmul", "a.npy", "w.npy", "--bits", "4"}), says("needs --scales"));
  CHECK_THAT(refusal({"run", "quantize", "b.npy", "--block", "8"}), says("rows and columns"));
}

TEST_CASE_METHOD(Sandbox, "built-ins sort, scatter, convolve, pool and transform", "[builtins]") {
  CHECK(
      output({"run", "sort", "2,nan,-1,2", "--descending", "--positions", "--values", "5,6,7,8"}) ==
      "# output 1: f32[4]\n2 2 -1 nan\n# output 2: i64[4]\n0 3 2 1\n# output 3: f32[4]\n5 8 7 6\n");
  CHECK(output({"run", "top_k", "4,9,1,7", "--count", "2"}) ==
        "# output 1: f32[2]\n9 7\n# output 2: i64[2]\n1 3\n");
  CHECK(output({"run", "compact", "4,9,1", "1,0,1"}) == "# output 1: f32[2]\n4 1\n");
  CHECK(output({"run", "scatter_add", "10,20", "1,1,0", "1,2,3"}) == "# output 1: f32[2]\n13 23\n");
  CHECK(output({"run", "fft", "1,2,3,4", "--real"}) == "# output 1: f32[3x2]\n10 0\n-2 2\n-2 0\n");
  output({"run", "copy", "1,2,3,4", "1x1x1x4", "-o", "x.npy"});
  output({"run", "copy", "1,-2", "1x1x1x2", "-o", "w.npy"});
  CHECK_THAT(output({"run", "conv2d", "x.npy", "w.npy", "--padding", "0x0x0x1", "--bias", "4,",
                     "--activation", "relu"}),
             says("f32[1x1x1x4]\n1 0 0 8\n"));
  CHECK_THAT(output({"run", "pool2d", "x.npy", "--window", "1x2", "--op", "mean"}),
             says("f32[1x1x1x2]\n1.5 3.5\n"));
  CHECK_THAT(refusal({"run", "top_k", "1,2", "--count", "3"}), says("the axis has 2 keys"));
  CHECK_THAT(refusal({"run", "fft", "1,2,3"}), says("For real ones, add --real"));
  CHECK_THAT(refusal({"run", "pool2d", "x.npy", "--padding", "1x1x1"}), says("1, 2 or 4 numbers"));
  CHECK_THAT(refusal({"run", "conv2d", "x.npy", "w.npy", "--stride", "a"}), says("such as 3x2"));
}

TEST_CASE_METHOD(Sandbox, "random numbers take a shape, a seed and a start", "[builtins]") {
  // The published words of Philox4x32-10 for a counter and a key of zeros.
  CHECK(output({"run", "random_bits", "2"}) == "# output 1: u32[2]\n1713891541 3781805453\n");
  CHECK_THAT(output({"run", "random_bits", "1", "--first", "1"}), says("\n3781805453\n"));
  CHECK_THAT(output({"run", "random_bits", "1", "--seed", "1"}), !says("1713891541"));
  CHECK_THAT(output({"run", "random_uniform", "1x2", "--type", "f64"}), says("f64[1x2]\n0.399"));
  CHECK_THAT(output({"run", "random_normal", "3", "--to", "f16"}), says("f16[3]"));
}

TEST_CASE_METHOD(Sandbox, "a built-in says what is wrong with its call", "[builtins]") {
  CHECK_THAT(refusal({"run", "add", "1,2"}), says("add got '1,2'. It is: add X Y [--to TYPE]"));
  CHECK_THAT(refusal({"run", "random_bits"}), says("It is: random_bits SHAPE"));
  CHECK_THAT(refusal({"run", "sum", "1,2", "--seed", "1"}), says("sum takes no --seed"));
  CHECK_THAT(refusal({"run", "sum", "1,2", "--axis", "1"}), says("shape (2) has no axis '1'"));
  CHECK_THAT(refusal({"run", "sum", "1,2", "--axis", "0,-1"}), says("names axis 0 twice"));
  CHECK_THAT(refusal({"run", "sum", "1,x"}), says("numbers that f32 holds, not 'x'"));
  CHECK_THAT(refusal({"run", "sum", "1,2", "--to", "real"}), says("--to: unknown type 'real'"));
  CHECK_THAT(refusal({"run", "sum", "1,2", "-o", "a", "-o", "b"}), says("no further output"));
  CHECK_THAT(refusal({"run", "exp", "1", "--type", "i32"}), says("exp takes floats, not i32"));
  CHECK_THAT(refusal({"run", "softmax", "1"}), says("needs a tensor with an axis"));
  CHECK_THAT(refusal({"run", "scan", "1,2", "--op", "or"}), says("--op takes one of sum, product"));
  CHECK_THAT(refusal({"run", "saxpy", "1", "1,", "1,", "--keep"}),
             says("--keep is for the library"));
  CHECK_THAT(refusal({"dump", "sum", "--emit", "ir", "--rank", "3"}),
             says("planned for the shapes"));
  CHECK_THAT(refusal({"dump", "saxpy", "4x4", "--emit", "ir"}),
             says("only the library's built-ins"));
  CHECK_THAT(refusal({"dump", "copy", "0x4", "--emit", "ir"}), says("launches no kernel"));
  CHECK(files().empty());
}

TEST_CASE_METHOD(Sandbox, "a built-in is dumped for a device that is not here", "[builtins]") {
  CHECK_THAT(output({"dump", "gelu", "--emit", "ptx"}), says(".target sm_80"));
  const Words sum = {"dump", "sum", "100000x100000", "--target", "gfx942", "--emit", "ir"};
  const auto with = [&](const Words& more) {
    Words all = sum;
    all.insert(all.end(), more.begin(), more.end());
    return all;
  };
  const Result first = kiln(sum);
  CHECK(first.status == 0);
  CHECK_THAT(first.err, says("sum launches reduce, reduce#2") && says("Choose with --kernel"));
  CHECK(output(with({"--kernel", "reduce"})) == first.out);
  CHECK(output(with({"--kernel", "reduce#2"})) != first.out);
  CHECK_THAT(refusal(with({"--kernel", "other"})), says("sum launches no kernel 'other'"));
  CHECK(occurrences(first.out, "bf16") == 0);
  CHECK(occurrences(kiln(with({"--type", "bf16"})).out, "bf16") > 0);
}

}  // namespace test
