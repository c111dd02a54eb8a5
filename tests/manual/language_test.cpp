// The code of the pages on the language, each block with the names that it takes for granted.

#include "kiln/collectives.hpp"
#include "kiln/vectors.hpp"
#include "manual/support.hpp"

namespace manual {
namespace {

TEST_CASE("the forms of control flow", "[device]") {
  const auto forms = kernel("forms", [](In<Index> all, Out<Index> results) {
    const Val<Index> n = all[absolute_pos()];
    Var<Index> x = 0;
#include "dsl_1.inc"
    results[absolute_pos()] = x;
  });
  const Device device = Device::open();
  const auto results = device.empty<Index>(4);
  forms.launch(device, Grid{1, 4}, device.upload(std::vector<Index>{-1, 0, 2, 10}), results);
  CHECK(results.read() == std::vector<Index>{38, 38, 26, 46});
}

#include "dsl_2.inc"

TEST_CASE("a function that returns early", "[device]") {
  const auto search = kernel("search", [](In<f32> sorted, Out<i32> found) {
    found[unit_pos()] = first_above(sorted, cast<f32>(unit_pos()) * 4);
  });
  const Device device = Device::open();
  const auto found = device.empty<i32>(3);
  search.launch(device, Grid{1, 3}, device.upload(std::vector<f32>{1, 3, 5}), found);
  CHECK(found.read() == std::vector{0, 2, -1});
}

#include "dsl_3.inc"

TEST_CASE("a struct in a buffer", "[device]") {
  const Device device = Device::open();
  const auto all = device.upload(std::vector<Particle>{{{1, 2}, 3, true}});
  feed.launch(device, Grid{1, 1}, all, 2.0f);
  CHECK(all.read()[0].mass == 6);
}

#include "dsl_4.inc"

TEST_CASE("vectors in a buffer", "[device]") {
  const Device device = Device::open();
  const auto speeds = device.upload(std::vector<Vec3<f32>>{{1, 2, 3}});
  bounce.launch(device, Grid{1, 1}, speeds, Vec3<f32>{0, 4, 0});
  CHECK(speeds.read()[0] == Vec3<f32>{1, -2, 1.5});
}

#include "dsl_5.inc"

TEST_CASE("a reduction over a cube", "[device]") {
  const Device device = Device::open();
  const auto where = device.empty<Index>(2);
  peaks.launch(device, Grid{2, 3}, device.upload(std::vector<f32>{1, 7, 7, 2, 0, 3}), where);
  CHECK(where.read() == std::vector<Index>{1, 5});
}

TEST_CASE("a view of a tensor", "[cpu]") {
  const Device device = Device::open();
  const auto values = counting<f32>(Index{480} * 640);
#include "dsl_6.inc"
  CHECK(b.read() == a.permute({1, 0}).read());
}

TEST_CASE("types that a launch chooses", "[device]") {
  const Device device = Device::open();
  const int cubes = 2;
  const auto integers = device.upload(std::vector<i32>(2048, 5));
#include "dsl_7.inc"
  CHECK(integers.read() == std::vector<i32>(2048, 15));
}

TEST_CASE("the main loop of a pipeline", "[device]") {
  const auto sums = kernel("sums", [](In<i32> x, Out<i32> y) {
    const int stages = 3;
    const Index width = cube_dim();
    const Val<Index> steps = x.size() / width;
    const auto ring = shared<i32>(stages * width);
    Var<i32> sum = 0;
    const auto fill = [&](const Val<Index>& step) {
      copy_async(ring, step % stages * width + unit_pos(), x, step * width + unit_pos());
    };
    const auto consume = [&](const Val<Index>& step) {
      sum += ring[step % stages * width + (unit_pos() ^ 1)];
    };
#include "async_1.inc"
    y[unit_pos()] = sum;
  });
  const Device device = Device::open();
  const auto y = device.empty<i32>(2);
  sums.launch(device, Grid{1, 2}, device.upload(counting<i32>(10)), y);
  CHECK(y.read() == std::vector<i32>{25, 20});
}

TEST_CASE("a product of fragments", "[device]") {
  const auto product = kernel("product", [](In<f16> a, In<f16> b, Out<f32> c) {
    const Index offset = 0;
    const Index stride = 16;
#include "fragments_1.inc"
  });
  const Device device = Device::open();
  const auto twos = device.upload(std::vector<f16>(512, 2));
  const auto c = device.empty<f32>(1024);
  product.launch(device, Grid{1, device.target().plane_dim}, twos, twos, c);
  CHECK(c.read() == std::vector<f32>(1024, 64));
}

}  // namespace
}  // namespace manual
