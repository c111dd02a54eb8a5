// When a device function is recorded once, and what it may not do.

#include "frontend/kernel_state.hpp"
#include "frontend/support.hpp"
#include "ir/passes/pipeline.hpp"
#include "ir/text/text.hpp"

namespace frontend {
namespace {

Val<i32> scramble(const Val<i32>& x, int rounds) {
  return device_function("scramble", [&] {
    Var<i32> state = x;
    for (int round = 0; round < rounds; ++round) {
      state = (state ^ (state >> 7)) * 31 + round;
    }
    return state;
  });
}

i32 scramble(i32 state, int rounds) {
  for (int round = 0; round < rounds; ++round) {
    state = i32(u32(state ^ (state >> 7)) * 31 + round);
  }
  return state;
}

Body scrambling(int calls, int rounds) {
  return [=](const InOut<i32>& x) {
    Var<i32> state = x[unit_pos()];
    for (int call = 0; call < calls; ++call) {
      state = scramble(state + call, rounds);
    }
    x[unit_pos()] = state;
  };
}

size_t calls_after_optimizing(const Body& body) {
  ir::Function kernel = record(body);
  ir::PassLog log;
  ir::optimize(kernel, Target::named("sm_80"), true, log);
  return find_all(kernel, ir::Op::call).size();
}

TEST_CASE("a long function that is called from 200 places is recorded and compiled once") {
  const ir::Function kernel = record(scrambling(200, 300));
  REQUIRE(kernel.functions.size() == 1);
  CHECK(ir::instruction_count(kernel.body) < 2000);
  CHECK(ir::print(ir::parse(ir::print(kernel), "probe.kir")) == ir::print(kernel));
  CHECK(calls_after_optimizing(scrambling(200, 300)) == 200);
  i32 wanted = 5;
  for (u32 call = 0; call < 200; ++call) {
    wanted = scramble(i32(wanted + call), 300);
  }
  CHECK(run(scrambling(200, 300), {5}) == std::vector{wanted});
}

TEST_CASE("a function that is short, or is called once, is inlined") {
  CHECK(calls_after_optimizing(scrambling(200, 3)) == 0);
  CHECK(calls_after_optimizing(scrambling(1, 3000)) == 0);
}

Val<i32> tree(const Val<i32>& x, int depth) {
  return device_function(
      "tree", [&] { return depth == 0 ? x * 3 : tree(x + 1, depth - 1) ^ tree(x + 2, depth - 1); });
}

TEST_CASE("a recursion that the host ends has one function for each level") {
  CHECK(record([](const InOut<i32>& x) { x[unit_pos()] = tree(x[0], 10); }).functions.size() == 11);
}

TEST_CASE("each call of a function sees the host's state as it is then, in every launch") {
  i32 factor = 0;
  i32 step = 0;
  const auto scale = kernel("scale", [&](InOut<i32> x) {
    for (int i = 0; i < 3; ++i) {
      const i32 own = factor + i * step;
      const Val<i32> given = x[i];
      x[i] = device_function("times", [&] { return given * own; }, {.noinline = true});
    }
  });
  for (const auto& [first, difference] :
       {std::pair(2, 0), {2, 0}, {2, 5}, {3, 0}, {2, 5}, {2, 0}}) {
    factor = first;
    step = difference;
    const auto x = cpu().upload(std::vector{1, 1, 1});
    scale.launch(cpu(), Grid{1, 1}, x);
    CHECK(x.read() == std::vector{first, first + difference, first + 2 * difference});
  }
  CHECK(scale.state().specializations().size() == 3);
}

TEST_CASE("a variable that a function gets under two names is one variable") {
  const auto body = [](const InOut<i32>& x) {
    const auto bump = [](Var<i32>& a, Var<i32>& b) {
      device_function("bump", [&] {
        a += 1;
        b *= 10;
      });
    };
    Var<i32> first = 1;
    Var<i32> second = 2;
    bump(first, second);
    bump(first, first);
    bump(second, first);
    x[0] = first;
    x[1] = second;
  };
  CHECK(run(body, {0, 0}) == std::vector{300, 21});
}

TEST_CASE("a function that changes the host state that it reads is refused") {
  int calls = 0;
  CHECK_THAT(recording_error(
                 [&](const InOut<i32>& x) { device_function("count", [&] { x[0] = ++calls; }); }),
             says("function 'count' records differently each time that it runs"));
}

TEST_CASE("a mistake in a function gets the message that it would get in the kernel") {
  const auto narrow = [] { const Var<u8> byte = 300; };
  const std::string line = place(-1);
  CHECK_THAT(recording_error([&](const InOut<i32>&) { device_function("narrow", narrow); }),
             says(line + "in kernel 'probe', the number 300 does not fit u8"));
}

// NOLINTBEGIN(misc-no-recursion)
Val<i32> called_factorial(const Val<i32>& n) {
  return device_function("factorial",
                         [&] { return select(n <= 1, 1, n * called_factorial(n - 1)); });
}

/// The compiler must not see that these never end.
volatile bool goes_on = true;

Val<i32> eager_factorial(const Val<i32>& n) {
  return goes_on ? select(n <= 1, 1, n * eager_factorial(n - 1)) : n;
}

Val<i32> lazy_factorial(const Val<i32>& n) {
  return select(n <= 1, 1, [&] { return n * lazy_factorial(n - 1); });
}
// NOLINTEND(misc-no-recursion)

TEST_CASE("recursion on a device condition is refused by name") {
  const auto error_of = [](Val<i32> (*helper)(const Val<i32>&)) {
    return recording_error([=](const InOut<i32>& x) { x[unit_pos()] = helper(x[0]); });
  };
  CHECK_THAT(error_of(called_factorial),
             says("function 'factorial' calls itself, and a device has no recursion"));
  CHECK_THAT(error_of(eager_factorial),
             says("eager_factorial") && says("that recursion never ends"));
  CHECK_THAT(error_of(lazy_factorial), says("lazy_factorial") && says("that recursion never ends"));
}

TEST_CASE("tables, arrays and chosen views refuse what they cannot do") {
  CHECK_THAT(recording_error([](const InOut<i32>&) { constant_table(std::vector<f32>(20000)); }),
             says("a constant table has 80000 bytes, and the most is 65536"));
  CHECK_THAT(recording_error([](const InOut<i32>&) { shared<f32>(4, -1); }),
             says("an array cannot have the sides (4, -1)"));
  CHECK_THAT(recording_error([](const InOut<i32>& x) { x.as<std::array<i32, 3>>()[0][3] = 1; }),
             says("an array of 3 has no index 3"));
  CHECK_THAT(recording_error([](const InOut<i32>& x) {
               copy_async(shared<i32>(4), 0, select(unit_pos() == 0, x, x), 0);
             }),
             says("a view that select has chosen is used for more than its elements"));
}

}  // namespace
}  // namespace frontend
