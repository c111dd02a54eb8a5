#include <kiln/ahead_of_time.hpp>
#include <kiln/kernels.hpp>

#include "runtime/module/contents.hpp"
#include "support/catch.hpp"

using namespace kiln;

TEST_CASE("the stated calls go into a module", "[cpu]") {
#include "ahead-of-time_3.inc"
  const auto module = detail::read_module("layer.kbin");
  REQUIRE(module.size() == 2);
  CHECK((module[0].name == "normalize" && module[1].name == "map"));
}
