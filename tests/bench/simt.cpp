#include "simt/kiln_side.hpp"
#include "support/catch.hpp"

using namespace bench;

TEST_CASE("Each simt kernel agrees with its reference") {
  const std::string name = GENERATE(from_range(case_names()));
  const Checks checks = GENERATE(Checks::on, Checks::off);
  CAPTURE(name, checks);
  const Case work = make_case(name, Size::small);
  CHECK_NOTHROW(run_and_check(*make_kiln_side(kiln::Device::open(), work, checks), work));
}

TEST_CASE("A side that computes nothing fails each simt case") {
  const Case work = make_case(GENERATE(from_range(case_names())), Size::small);
  const auto untouched = bytes_of(work.arguments[work.result_position()]);
  CHECK_THROWS_WITH(check_result(work, untouched),
                    test::says(work.name + ": ") && test::says("elements are wrong"));
}

TEST_CASE("One slightly wrong element or one NaN fails a simt case") {
  const Case work = make_case("saxpy", Size::small);
  Floats result(work.reference.begin(), work.reference.end());
  CHECK_NOTHROW(check_result(work, std::as_bytes(std::span(result))));
  result[999] *= GENERATE(1.000001F, NAN);
  CHECK_THROWS_WITH(check_result(work, std::as_bytes(std::span(result))),
                    test::says("saxpy: 1 of 1000 elements are wrong. Element 999 is "));
}
