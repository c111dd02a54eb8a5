// `kiln bench`: the form of its report, and the arithmetic in it. No test depends on a time.

#include <regex>

#include "sandbox.hpp"
#include "system/timing.hpp"

namespace test {
namespace {

Words bench_of(Words words) {
  words.insert(words.begin(), "bench");
  words.insert(words.end(), {"--device", "cpu", "--seconds", "0", "--copy-size", "4096"});
  return words;
}

double seconds_of(const std::string& time) {
  return std::stod(time) * (time.ends_with("us") ? 1e-6 : time.ends_with("ms") ? 1e-3 : 1);
}

}  // namespace

TEST_CASE("a quantile lies between the two samples beside it", "[bench]") {
  const kiln::cli::Timing even{{1, 2, 4, 12}};
  CHECK(even.median() == 3);
  CHECK(even.quantile(0) == 1);
  CHECK(even.quantile(0.25) == 1.75);
  CHECK(even.quantile(0.75) == 6);
  CHECK(even.quantile(1) == 12);
  CHECK(kiln::cli::Timing{{1, 2, 9}}.median() == 2);
}

TEST_CASE_METHOD(Sandbox, "the rates of a report follow from its bytes and times", "[bench]") {
  const std::string report = output(bench_of({"saxpy", "2", "1,2,3", "1,2,3"}));
  const std::string time = R"(([\d.]+ [um]?s))";
  const std::regex form(
      "kernel     saxpy\ndevice     cpu: cpu-.*\nmedian     " + time +
      R"( \(5 samples of \d+ launch(?:es)?\)\nspread     )" + time + " to " + time +
      R"( \(the middle half\), )" + time + " to " + time +
      R"( \(all\)\nbytes      36 \(24 read, 12 written\)\n)"
      R"(bandwidth  ([\d.]+) GB/s \(([\d.]+)% of the limit\)\n)"
      R"(limit      ([\d.]+) GB/s \(a copy reads 4096 bytes and writes as many in )" +
      time + R"(\)\n)");
  std::smatch found;
  CAPTURE(report);
  REQUIRE(std::regex_match(report, found, form));
  const auto at = [&](size_t i) { return seconds_of(found[i]); };
  CHECK(std::ranges::is_sorted(std::array{at(4), at(2), at(1), at(3), at(5)}));
  // Each figure is rounded to four digits.
  const auto about = [](double value) { return Approx(value).epsilon(0.002); };
  const double bandwidth = std::stod(found[6]);
  const double limit = std::stod(found[8]);
  CHECK(bandwidth == about(36 / at(1) / 1e9));
  CHECK(limit == about(2 * 4096 / at(9) / 1e9));
  CHECK(std::stod(found[7]) == about(100 * bandwidth / limit));
}

TEST_CASE_METHOD(Sandbox, "each buffer counts by what is done with it", "[bench]") {
  CHECK_THAT(output(bench_of({kernels(), "--kernel", "halves", "1,2,3", "3", "5"})),
             says("bytes      11 (3 read, 8 written)\n"));
  CHECK_THAT(output(bench_of({"rms_norm", "1,2,3", "--weight", "1,1,1", "--to", "f32"})),
             says("kernel     rms_norm\n") && says("bytes      36 (24 read, 12 written)\n"));
  CHECK_THAT(output(bench_of({kernels(), "--kernel", "scale<i32>", "2", "0"})),
             says("bytes      0 (0 read, 0 written)\n") && says("bandwidth  0.000 GB/s"));
}

TEST_CASE_METHOD(Sandbox, "a kernel that faults is not timed", "[bench]") {
  CHECK_THAT(refusal(bench_of({kernels(), "--kernel", "overrun", "3"})),
             says(place_in_kernels("\"overrun\"") + "kernel 'overrun' wrote element 3"));
}

TEST_CASE_METHOD(Sandbox, "what cannot be timed says why", "[bench]") {
  const auto why = [&](const std::string& flag, const std::string& value) {
    return refusal({"bench", "sum", "1,2", flag, value});
  };
  CHECK_THAT(why("--seconds", "nan"), says("--seconds takes a number from 0 to 3600, not 'nan'"));
  CHECK_THAT(why("--seconds", "-1"), says("--seconds takes a number"));
  CHECK_THAT(why("--copy-size", "6"), says("--copy-size takes a multiple of 4 bytes"));
  CHECK_THAT(why("--device", "check"), says("'check' interprets kernels"));
  CHECK_THAT(why("--grid", "2"), says("sum chooses its own grid"));
}

}  // namespace test
