// The code of docs/tiles.md, and the last block of docs/matmul.md, which CMake gathers.

// clang-format off
#include "tiles_1.inc"
#include "tiles_2.inc"
#include "tiles_3.inc"
#include "tiles_4.inc"
#include "tiles_5.inc"
#include "matmul_6.inc"
// clang-format on

#include "tiles/support.hpp"

namespace tiles {
namespace {

struct Problem {
  Matrix a{Scalar::f16, 37, 56, small_numbers(1)};
  Matrix b{Scalar::f16, 56, 44, small_numbers(2)};
  Matrix c{Scalar::f32, 37, 44};
};

TEST_CASE("the guide's first two matmuls give the product", "[device]") {
  for (const Body body : {plain_body, pipelined_body}) {
    const Problem p;
    launch_body(device(), body, p.a.tensor(), p.b.tensor(), p.c.tensor());
    p.c.expect(product(p.a, p.b));
  }
}

TEST_CASE("the guide's sink launch stores through its destination", "[device]") {
  const Problem p;
  const Buffer<f32> out = device().empty<f32>(Index{37} * 44);
  CHECK(reason_of(multiply_and_clip(device(), p.a.tensor(), p.b.tensor(), out)) == "nothing");
  std::vector<f32> wanted(out.size());
  for (Index i = 0; i < out.size(); ++i) {
    wanted[i] = std::max(0.0F, f32(product(p.a, p.b)(i / 44, i % 44)));
  }
  CHECK(out.read() == wanted);
}

TEST_CASE("the guide's calls of the built-in matmul give the product", "[device]") {
  const Problem p;
  multiply_split(device(), p.a.tensor(), p.b.tensor(), p.c.tensor());
  p.c.expect(product(p.a, p.b));
}

}  // namespace
}  // namespace tiles
