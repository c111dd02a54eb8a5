// Mistakes that C++ lets through, and the recorder catches.

#include "core/diagnostics/log.hpp"
#include "frontend/support.hpp"

namespace frontend {
namespace {

const std::string in_probe = "in kernel 'probe', ";

TEST_CASE("a native break or return in a range loop is an error at the loop's line") {
  const std::string message =
      in_probe +
      "a native 'break' or 'return' leaves this range loop while it "
      "records. Use break_(i) or exit_unit(), or the Return of returning().";
  const std::string first = place(2);
  const Body breaks = [](const InOut<i32>& x) {
    for (const auto i : range(x.size())) {
      x[i] = 1;
      break;
    }
    x[0] = 2;
  };
  CHECK(recording_error(breaks) == first + message);

  const std::string second = place(2);
  const Body returns = [](const InOut<i32>& x) {
    for (const auto i : range(x.size())) {
      x[i] = 1;
      return;  // NOLINT(kiln-bare-return)
    }
  };
  CHECK(recording_error(returns) == second + message);
}

TEST_CASE("a runaway host loop ends at a limit, with the first line of its body") {
  const std::string first = place(4);
  const Body endless = [](const InOut<i32>& x) {
    Var<i32> sum = x[0];
    for (;;) {
      sum += 1;
      sum = sum * sum + x[sum] * x[sum + 1];
    }
  };
  CHECK_THAT(recording_error(endless),
             test::says(first + in_probe + "the host loop around this line") &&
                 test::says("more than 500000 instructions"));
  const Setting limit("KILN_MAX_INSTRUCTIONS", "3000");
  CHECK_THAT(recording_error(endless),
             test::says(first) && test::says("more than 3000 instructions"));
}

std::vector<std::string> warnings_of(const Body& body) {
  std::vector<std::string> warnings;
  const LogTap tap([&](LogLevel level, std::string_view message) {
    if (level == LogLevel::warn) {
      warnings.emplace_back(message);
    }
  });
  record(body);
  return warnings;
}

TEST_CASE("a bare return in an if_ is a warning that names exit_unit") {
  const std::string where = place(2);
  const Body habit = [](const InOut<i32>& x) {
    if_(unit_pos() >= x.size(), [&] { return; });  // NOLINT(kiln-bare-return)
    x[unit_pos()] = 1;
  };
  CHECK(warnings_of(habit) ==
        std::vector{where +
                    "an if_ in kernel 'probe' does nothing. A 'return' leaves only the "
                    "lambda: use exit_unit() to end the unit, or returning() to end a helper."});

  const Body sound = [](const InOut<i32>& x) {
    if_(unit_pos() >= x.size(), [] { exit_unit(); });
    if_(x[0] > 0 && x[1] > 0, [] {}).else_([&] { x[unit_pos()] = 1; });
  };
  CHECK(warnings_of(sound).empty());
}

TEST_CASE("the condition of an else_if reads nothing where an earlier one held") {
  const auto body = [](const InOut<i32>& x) {
    const auto i = unit_pos();
    if_(i == 0, [&] { x[3] = 10; }).else_if(x[i - 1] > 0, [&] { x[3 + i] = 20; });
  };
  CHECK(run(body, {0, 1, 0, -1, -1, -1}, 3) == std::vector{0, 1, 0, 10, -1, 20});
}

TEST_CASE("a value used after its block is an error that names both lines") {
  const u32 made = Here::current().line() + 4;
  const std::string used = place(4);
  const Body body = [](const InOut<i32>& x) {
    std::optional<Val<i32>> escaped;
    if_(x[0] > 0, [&] { escaped.emplace(x[1] + 1); });
    x[2] = *escaped;
  };
  CHECK(recording_error(body) ==
        used + in_probe + "a value from line " + std::to_string(made) +
            " is used after its block has ended. To carry a value out of a block, assign a Var "
            "that was declared before it.");
}

TEST_CASE("a Var, a slice or a loop is not usable after its block either") {
  CHECK_THAT(recording_error([](const InOut<i32>& x) {
               std::optional<Var<i32>> escaped;
               for (const auto i : range(x[0])) {
                 escaped.emplace(i);
               }
               *escaped = 1;
             }),
             says("a Var from line") && says("is used after its block has ended"));
  CHECK_THAT(recording_error([](const InOut<i32>& x) {
               std::optional<InOut<i32>> part;
               if_(x[0] > 0, [&] { part.emplace(x.slice(1, 2)); }).else_([&] { (*part)[0] = 1; });
             }),
             says("is used after its block has ended"));
  CHECK_THAT(recording_error([](const InOut<i32>& x) {
               std::optional<Loop> ended;
               for (const auto i : range(x[0])) {
                 ended.emplace(i);
               }
               break_(*ended);
             }),
             says("break_ and continue_ must stand inside the loop that they name."));
}

TEST_CASE("what the right side of && or an else_if's condition computed stays inside") {
  std::optional<Val<i32>> kept;
  const auto keep = [&](const Val<i32>& value) { return kept.emplace(value + 1) > 0; };
  CHECK_THAT(recording_error(
                 [&](const InOut<i32>& x) { if_(x[0] > 0 && keep(x[1]), [&] { x[2] = *kept; }); }),
             says("is used after its block has ended"));
  CHECK_THAT(recording_error([&](const InOut<i32>& x) {
               if_(x[0] > 0, [&] { x[2] = 1; }).else_if(keep(x[1]), [&] { x[2] = 2; });
               x[3] = *kept;
             }),
             says("is used after its block has ended"));
}

TEST_CASE("a value is usable neither in another kernel nor outside any") {
  std::optional<Val<i32>> value;
  std::optional<Var<i32>> variable;
  record([&](const InOut<i32>& x) {
    value.emplace(x[0]);
    variable.emplace(1);
  });
  const std::string foreign = in_probe +
                              "a value from another kernel, or from an earlier recording of this "
                              "one, is used, or one from a device function that is not its result.";
  CHECK(recording_error([&](const InOut<i32>& x) { x[0] = *value; }) == place() + foreign);
  CHECK(recording_error([&](const InOut<i32>&) { *variable = 2; }) == place() + foreign);

  const std::string outside = "device values and operations exist only inside a kernel's body.";
  CHECK(usage_error([&] { *value + 1; }) == place() + outside);
  CHECK(usage_error([&] { *variable += 1; }) == place() + outside);
  CHECK(usage_error([] { unit_pos(); }) == place() + outside);
}

TEST_CASE("arguments that make no sense are refused while recording") {
  const std::vector<std::pair<Body, std::string>> cases = {
      {[](const InOut<i32>& x) { switch_(x[0]).case_(3, [] {}).case_({1, 3}, [] {}); },
       "a switch_ has the case 3 twice."},
      {[](const InOut<i32>&) { range(0, 4, 0).begin(); }, "a range of i64 cannot have the step 0."},
      {[](const InOut<i32>&) { range(cast<i8>(0), 4, 200).begin(); },
       "a range of i8 cannot have the step 200."},
      {[](const InOut<i32>&) { shared<f32>(-1); }, "an array cannot have -1 elements."},
      {[](const InOut<i32>& x) { make_line(x[0], 1)[2]; }, "a line of 2 has no lane 2."},
      {[](const InOut<i32>&) { local<Any<3>>(1); },
       "no parameter chooses the type Any<3>. Use the marker of a parameter that the kernel has, "
       "add a parameter such as In<Any<3>>, or make a Choice<Any<3>> first."},
      {[](const InOut<i32>& x) { atomic_load(x, 0, Order::release); },
       "'atomic_load' cannot have the order release."},
      {[](const InOut<i32>& x) { atomic_add(x, 0, 1, Order::relaxed, Scope::plane); },
       "'atomic_add' must have the scope 'cube' or 'device'."},
      {[](const InOut<i32>&) { fence(Order::relaxed); },
       "'fence' needs an order other than 'relaxed'."},
      {[](const InOut<i32>& x) { print("%d", x[0]); },
       "'print' cannot use its format: it has 0 of {} for 1 values."},
      {[](const InOut<i32>& x) { print("{0}", x[0]); },
       "'print' cannot use its format: a value's place is {} or {:spec}"},
      {[](const InOut<i32>& x) { print("{:.2f}", x[0]); }, "'print' cannot use its format"},
      {[](const InOut<i32>&) { cast<e4m3>(500); }, "the number 500 does not fit e4m3."},
      {[](const InOut<i32>&) { cast<f16>(1e5); }, "the number 100000 does not fit f16."},
      {[](const InOut<i32>&) { atomic_add(local<i32>(1), 0, 1); },
       "'atomic_add' needs a buffer or a shared array."},
      {[](const InOut<i32>& x) {
         auto chain = if_(x[0] > 0, [&] { x[1] = 1; });
         x[2] = 2;
         std::move(chain).else_([] {});
       },
       "else_, case_ and default_ must directly follow what they extend."},
  };
  for (const auto& [body, message] : cases) {
    CHECK_THAT(recording_error(body), says(in_probe + message));
  }
}

TEST_CASE("a host exception passes through a recording, and leaves the thread and kernel usable") {
  static bool fails = true;
  const auto fragile = kernel("fragile", [](InOut<i32> x) {
    for (const auto i : range(x.size())) {
      Var<i32> value = x[i];
      if_(value > 0 && value < 9, [&] {
        if (fails) {
          throw std::out_of_range("the host's own");
        }
        x[i] = value * 2;
      });
    }
  });
  const auto x = cpu().upload(std::vector{1, 9});
  CHECK_THROWS_WITH(fragile.launch(cpu(), Grid{1, 1}, x), "the host's own");
  CHECK_THAT(usage_error([] { unit_pos(); }), says("only inside a kernel's body"));
  fails = false;
  fragile.launch(cpu(), Grid{1, 1}, x);
  CHECK(x.read() == std::vector{2, 9});
}

TEST_CASE("an exception that is caught across a block is a recording error") {
  const Body body = [](const InOut<i32>& x) {
    try {
      if_(x[0] > 0, [] { throw std::out_of_range("the host's own"); });
    } catch (const std::out_of_range&) {
      x[0] = 1;
    }
  };
  CHECK_THAT(recording_error(body), says("a block was left open"));
}

}  // namespace
}  // namespace frontend
