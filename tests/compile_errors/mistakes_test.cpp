#include "compile_errors/compiler.hpp"
#include "support/catch.hpp"

namespace compile_errors {
namespace {

TEST_CASE("assigning a Val says to use Var") {
  const std::string use_var =
      "kiln: a Val cannot be assigned. Use Var<T> for a variable, and v = with_lane(v, lane, x)";
  check_in_kernel({
      {"auto x = a + b; x += 1;", "Var x = a + b; x += 1;", use_var},
      {"auto x = a + b; x = a;", "Var<i32> x = a + b; x = a;", use_var},
      {"for (auto i : range(a)) { ++i; }", "for (auto i : range(a)) { Var j = i; ++j; }", use_var},
      {"auto e = both[0]; e = 1;", "both[0] = 1;", "kiln: a named element is a snapshot"},
      {"auto e = both[0]; e += 1;", "both[0] += 1;", "kiln: a named element is a snapshot"},
      {"Var v = line; v[3] = f;", "Var v = line; v = with_lane(v, 3, f);", use_var},
      {"Var<i32> v;", "Var<i32> v = 0;", "kiln: a Var needs an initial value"},
  });
}

TEST_CASE("native control flow refuses a device value") {
  const std::string not_a_bool = "use_if_or_select_on_a_device_condition";
  check_in_kernel({
      {"auto c = a < b; if (c) { out[0] = 1; }", "auto c = a < b; if_(c, [&] { out[0] = 1; });",
       "kiln: a device value cannot steer the host. Use if_"},
      {"if (a < b) { out[0] = 1; }", "if_(a < b, [&] { out[0] = 1; });", not_a_bool},
      {"Var x = a; while (x < 4) { x += 1; }",
       "Var x = a; while_([&] { return x < 4; }, [&] { x += 1; });", not_a_bool},
      {"out[0] = a < b ? a : b;", "out[0] = select(a < b, a, b);", not_a_bool},
      {"out[0] = std::min(a, b);", "out[0] = min(a, b);", not_a_bool},
      {"Var x = a; while_(x < 4, [&] { x += 1; });",
       "Var x = a; while_([&] { return x < 4; }, [&] { x += 1; });",
       "kiln: the condition of while_ must be a lambda"},
      {"if_(a < b, [&] { return a; });", "if_(a < b, [&] { out[0] = a; });",
       "kiln: a block cannot return a value"},
      {"if_(a, [&] { out[0] = 1; });", "if_(a != 0, [&] { out[0] = 1; });",
       "kiln: this must be a bool. Compare with 0"},
      {"switch_(f);", "switch_(a);", "kiln: switch_ needs an integer"},
      {"for (auto x : range(f)) {}", "for (auto i : range(a)) {}",
       "kiln: a range counts in integers"},
  });
}

TEST_CASE("a block is neither a variable nor a number") {
  const std::string x = "auto x = Block<i32>::iota({4}, 0); ";
  const std::string use_var = "kiln: a Block cannot be assigned. Use Var<Block<T>>";
  const std::string not_a_number = "kiln: a Block stands where one number is needed";
  check_in_kernel({
      {x + "x += 1;", x + "Var v = x; v += 1;", use_var},
      {x + "x = x + 1;", x + "Var v = x; v = v + 1;", use_var},
      {"Var<Block<f32>> v = 0;", "Var v = Block<f32>::full(std::array{2, 3}, 0);",
       "kiln: a Var of blocks needs a shape"},
      {x + "auto y = in[x];", x + "auto y = in.load(x);", not_a_number},
      {x + "if_(x > 0, [] {});", x + "if_(x.max(0).item() > 0, [] {});", not_a_number},
      {"Block<f32>::full({a}, 0);", "enum { side = 4 }; Block<f32>::full({side}, 0);",
       "kiln: a block's sides are host integers"},
      {x + "dot(x, x);", x + "dot<i32>(x, x);", "kiln: name the type of the sum"},
  });
}

TEST_CASE("only integers mix") {
  const std::string differ = "kiln: device types differ. Convert with cast<T>";
  check_in_kernel({
      {"auto x = a < f;", "auto x = a < u;", differ},
      {"auto x = f * a;", "auto x = f * cast<f32>(a);", differ},
      {"auto x = min(a, u);", "auto x = min(a, b);", differ},
      {"out[0] = f;", "out[0] = unit_pos();", differ},
      {"auto x = add_sat(a, cast<i8>(b));", "auto x = add_sat(a, b);", differ},
      {"Var<f32> x = line;", "Var<Line<f32, 4>> x = f;", differ},
      {"auto x = a * 0.5;", "auto x = f * 0.5;",
       "kiln: a host float does not convert to a device integer"},
      {"auto x = f % f;", "auto x = a % b;", "kiln: %, << and >> need integers"},
      {"auto x = (a < b) + (b < a);", "auto x = (a < b) | (b < a);",
       "kiln: bool has no arithmetic"},
      {"auto x = sqrt(a);", "auto x = sqrt(f);", "kiln: this function needs floats"},
      {"auto x = popcount(f);", "auto x = popcount(a);", "kiln: this function needs integers"},
      {"auto x = cast<e4m3>(f) * 2;", "auto x = cast<f16>(f) * 2;",
       "kiln: this type is only for storage"},
      {"auto x = cast<e2m1x2>(f);", "auto x = pack(cast<e2m1>(line));",
       "kiln: e2m1x2 holds two numbers"},
      {"atomic_or(shared<f32>(1), 0, f);", "atomic_add(shared<f32>(1), 0, f);",
       "kiln: atomic_or needs integers"},
      {R"(print("{}", in);)", R"(print("{}", in[0]);)", "kiln: print takes numbers and lines"},
      {"auto x = bit_cast<f64>(a);", "auto x = bit_cast<f32>(a);",
       "kiln: bit_cast needs two types of the same size"},
  });
}

TEST_CASE("a buffer allows only what its parameter declares") {
  const std::string read_only = "kiln: an In buffer cannot be written";
  const std::string write_only = "kiln: an Out buffer cannot be read";
  check_in_kernel({
      {"in[0] = 1;", "both[0] = 1;", read_only},
      {"atomic_add(in, 0, 1);", "atomic_add(out, 0, 1);", read_only},
      {"both[0] = out[0];", "both[0] = in[0];", write_only},
      {"out[0] += 1;", "both[0] += 1;", write_only},
      {"auto x = out[0] + 1;", "auto x = in[0] + 1;", write_only},
      {"auto x = select(absolute_pos() == 0, in, out);",
       "auto x = select(absolute_pos() == 0, in, both);",
       "kiln: an In and an Out have no use in common"},
      {"device_function(\"g\", [](Val<f32> x) { return x; });",
       "device_function(\"g\", [&] { return f; });",
       "kiln: device_function runs its lambda at once"},
      {"returning([](Return<f32> return_) { return_(1); });",
       "returning([&](Return<f32>) { return f; });",
       "kiln: a lambda that takes Return<T> ends in 'return value;'"},
      {"auto x = shared<f32>(4, 4)[1][2];", "auto x = shared<f32>(4, 4)[{1, 2}];",
       "kiln: a tensor or an array of several axes takes its indices in braces"},
      {"auto x = in[f];", "auto x = in[cast<u8>(f)];", "kiln: an index must be an integer"},
      {"copy_async(shared<Pair>(1), 0, in.as<Pair>(), 0);", "copy_async(shared<i32>(1), 0, in, 0);",
       "kiln: an async copy moves numbers or lines"},
      {"atomic_add(shared<u8>(4), 0, 1);", "atomic_add(shared<u32>(4), 0, 1);",
       "kiln: atomics work on integers of 16, 32 and 64 bits"},
  });
}

TEST_CASE("a kernel returns nothing and takes only Kiln's parameters") {
  check_on_host({
      {R"(kernel("k", [](Val<i32> x) { return x; });)", R"(kernel("k", [](Val<i32> x) {});)",
       "kiln: a kernel returns nothing"},
      {R"(kernel("k", [](int x) {});)", R"(kernel("k", [](Const<int> x) {});)",
       "kiln: a kernel's parameters are"},
      {R"(kernel("k", [](auto x) {});)", R"(kernel("k", [](const In<f32>& x) {});)",
       "kiln: a kernel is a lambda whose parameters have types"},
      {R"(kernel("k", [](Const<Extent> x) {});)", R"(kernel("k", [](Const<std::string> x) {});)",
       "kiln: a Const of a struct needs == and a specialisation of std::hash"},
  });
}

TEST_CASE("launch checks its arguments") {
  const std::string right = "scale.launch(device, grid, n, floats);";
  check_on_host({
      {"scale.launch(device, grid, n, ints);", right,
       "kiln: this launch argument is a buffer of another"},
      {"scale.launch(device, grid, 0.5, floats);", right,
       "kiln: this launch argument has the wrong kind"},
      {"scale.launch(device, grid, ints, floats);", right,
       "kiln: this launch argument must be a host number"},
      {"scale.launch(device, grid, n, std::vector<f32>(3));", right,
       "kiln: this launch argument must be a Buffer"},
      {"scale.launch(device, grid, n);", right, "kiln: launch needs one argument for each"},
  });
}

}  // namespace
}  // namespace compile_errors
