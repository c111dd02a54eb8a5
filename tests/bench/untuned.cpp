// These are hidden, so that the runs of the simt ports on other devices leave them out.

#include <cmath>
#include <set>

#include "support/catch.hpp"
#include "untuned/kiln_side.hpp"

using namespace bench::untuned;
using bench::Checks;

namespace {

std::vector<std::string> names() {
  std::vector<std::string> all;
  for (const Case& each : all_cases()) {
    all.push_back(each.name);
  }
  return all;
}

/// The results of a side that computes nothing.
Results untouched(const Work& work) {
  Results results;
  for (const Argument& argument : work.arguments) {
    if (argument.is_result()) {
      results.insert(results.end(), argument.bytes().begin(), argument.bytes().end());
    }
  }
  return results;
}

/// An input, and two results of different types.
Work with_results(std::vector<int> counts, std::vector<float> values, Tolerance tolerance) {
  return {.units = {1},
          .cube = {1},
          .arguments = {{Role::in, std::vector<Byte>(3)},
                        {Role::out, std::move(counts)},
                        {Role::inout, std::move(values)}},
          .tolerance = tolerance};
}

}  // namespace

TEST_CASE("Each untuned kernel gives what it gives on check", "[.][untuned]") {
  const std::string name = GENERATE(from_range(names()));
  CAPTURE(name);
  const Work work = find_case(name).make(/*small=*/true);
  const auto results_on = [&](const kiln::Device& device, Checks checks) {
    return run_once(*make_kiln_side(device, name, work, checks), work);
  };
  const Results reference = results_on(kiln::Device::open("check"), Checks::on);
  CHECK_NOTHROW(check_results(work, results_on(kiln::Device::open(), Checks::on), reference));
  CHECK_NOTHROW(check_results(work, results_on(kiln::Device::open(), Checks::off), reference));
  CHECK_THROWS_WITH(check_results(work, untouched(work), reference),
                    test::says("elements are wrong"));
}

TEST_CASE("A name stands for one untuned case", "[.][untuned]") {
  const std::vector<std::string> all = names();
  CHECK(std::set(all.begin(), all.end()).size() == all.size());
  CHECK_THROWS_WITH(find_case("saxpy"), test::says("there is no case 'saxpy'"));
}

TEST_CASE("Every result of an untuned case is held to its tolerance", "[.][untuned]") {
  const auto check = [](std::vector<int> counts, std::vector<float> values, Tolerance tolerance) {
    const Work found = with_results(std::move(counts), std::move(values), tolerance);
    check_results(found, untouched(found), untouched(with_results({1, 2}, {0, 100}, {})));
  };
  CHECK_NOTHROW(check({1, 2}, {0, 100}, {}));
  CHECK_NOTHROW(check({1, 2}, {0.009F, 100.9F}, {.error = 0.01}));
  CHECK_NOTHROW(check({1, 3}, {7, 100}, {.outliers = 0.5}));
  CHECK_THROWS_WITH(check({1, 3}, {0, 100}, {}),
                    "argument 1: 1 of 2 elements are wrong. Element 1 is 3, not 2.");
  CHECK_THROWS_WITH(check({1, 2}, {0, 101.5F}, {.error = 0.01}),
                    "argument 2: 1 of 2 elements are wrong. Element 1 is 101.5, not 100.");
  CHECK_THROWS_WITH(check({1, 2}, {NAN, 100}, {.error = 1}), test::says("Element 0 is nan"));
  CHECK_THROWS_WITH(check({0, 0}, {0, 100}, {.outliers = 0.5}), test::says("2 of 2 elements"));
  CHECK_THROWS_WITH(check({1}, {0, 100}, {}), test::says("12 bytes and the reference 16"));
}
