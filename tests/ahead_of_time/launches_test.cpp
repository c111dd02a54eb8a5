// The module of tests/compatibility/make_module.sh, fresh or kept, on the device of KILN_DEVICE.

#include <unistd.h>

#include <fstream>
#include <thread>

#include "ahead_of_time/support.hpp"
#include "support/shell.hpp"

using namespace test;

namespace {

std::string printed_by(const auto& body) {
  const test::TemporaryFolder folder;
  const std::string path = folder.path() / "printed";
  std::fflush(stdout);
  const int usual = dup(STDOUT_FILENO);
  REQUIRE(std::freopen(path.c_str(), "w", stdout) != nullptr);
  body();
  dup2(usual, STDOUT_FILENO);
  close(usual);
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace

TEST_CASE("an ordinary launch runs the variant that assumes most", "[launch]") {
  const Device device = Device::open();
  const auto x = device.upload(std::vector<f32>{1, 2, 3});
  const auto y = device.upload(std::vector<f32>{10, 20, 30});
  CHECK_THAT(loaded_by([&] { stored("saxpy").launch(device, Grid::covering(3), 2, x, y); }),
             says("(f32, f32 align 16, f32 align 16)") && !says("large"));
  CHECK(y.read() == std::vector<f32>{12, 24, 36});
}

TEST_CASE("the fallback takes buffers that are not aligned, or overlap", "[launch]") {
  const Device device = Device::open();
  const auto x = device.upload(counting<f32>(6));
  const auto launch = [&](const Buffer<f32>& from, const Buffer<f32>& to) {
    CHECK_THAT(loaded_by([&] { stored("saxpy").launch(device, Grid::covering(2), 10, from, to); }),
               says("align 4) large overlap"));
  };
  launch(x.slice(1, 2), x.slice(4, 2));
  launch(x.slice(0, 2), x.slice(0, 2));
  CHECK(x.read() == std::vector<f32>{0, 11, 2, 3, 14, 25});
}

TEST_CASE("the type of a buffer chooses among variants with shared memory", "[launch]") {
  const Device device = Device::open();
  const BuiltKernel mirror = stored("mirror");
  const auto integers = device.upload(counting<i32>(128));
  const auto floats = device.upload(counting<f32>(128));
  mirror.launch(device, Grid{2, 64}, integers, 10);
  mirror.launch(device, Grid{2, 64}, floats, 10);
  std::vector<i32> expected = counting<i32>(128);
  for (i32& value : expected) {
    value += 10 * (value ^ 63);
  }
  CHECK(integers.read() == expected);
  CHECK(floats.read() == std::vector<f32>(expected.begin(), expected.end()));
}

TEST_CASE("tensors may have any strides", "[launch]") {
  const Device device = Device::open();
  const BuiltKernel add = stored("add");
  const Tensor<i32> x(device.upload(counting<i32>(6)), {2, 3});
  const Tensor<i32> sum(device.empty<i32>(6), {2, 3});
  add.launch(device, Grid{1, 32}, x, x.slice(0, 1, 2, -1), sum);
  CHECK(sum.read() == std::vector<i32>{3, 5, 7, 3, 5, 7});
  add.launch(device, Grid{1, 32}, x, x.slice(1, 2, 3, -1), sum);
  CHECK(sum.read() == std::vector<i32>{2, 2, 2, 8, 8, 8});

  // Both of its strides are 1, and the stored code takes the first as an argument.
  const Tensor<i32> column(x.storage().as<i32>(), {6, 1});
  add.launch(device, Grid{1, 32}, column, column, Tensor<i32>(sum.storage().as<i32>(), {6, 1}));
  CHECK(sum.read() == std::vector<i32>{0, 2, 4, 6, 8, 10});
}

TEST_CASE("a buffer holds structs, and a Val of one is passed field by field", "[launch]") {
  const Device device = Device::open();
  const auto words = device.upload(counting<u32>(4));
  stored("swap_halves").launch(device, Grid{1, 2}, words.as({Scalar::u32, 1, 8}), 10, 20);
  CHECK(words.read() == std::vector<u32>{11, 20, 13, 22});
}

TEST_CASE("a grid may be in a buffer, or beyond one dispatch", "[launch]") {
  const Device device = Device::open();
  const BuiltKernel number_cubes = stored("number_cubes");
  const auto y = device.empty<i64>(3);
  number_cubes.launch(device, Grid::from(device.upload(std::vector<u32>{3}), 4), y);
  CHECK(y.read() == std::vector<i64>{300, 301, 302});

  const auto many = device.empty<i64>(65537);
  number_cubes.launch(device, Grid{{1, 65537}, 4}, many);
  CHECK(many.read().back() == 6553700 + 65536);
}

TEST_CASE("a box is loaded, through a tensor map where the GPU has them", "[launch]") {
  const Device device = Device::open();
  const Tensor<i32> x(device.upload(counting<i32>(24)), {3, 8});
  const auto y = device.empty<i32>(8);
  const std::string log = loaded_by([&] { stored("fetch_box").launch(device, Grid{1, 32}, x, y); });
  CHECK(says(" as sm_90a ").match(log) == device.target().has(Feature::box_copies));
  CHECK(y.read() == std::vector<i32>{8, 9, 10, 11, 16, 17, 18, 19});
}

TEST_CASE("a stored kernel prints", "[launch]") {
  const Device device = Device::open();
  CHECK_THAT(printed_by([&] {
               stored("tell").launch(device, Grid{1, 8}, -7, i64{1} << 40);
               device.wait();
             }),
             says("-7 and 1099511627776"));
}

TEST_CASE("a fault names the kernel's line, though its module is gone", "[launch]") {
  const Device device = Device::open();
  stored("saxpy").launch(device, Grid::covering(3), 1, device.empty<f32>(2), device.empty<f32>(3));
  CHECK_THROWS_WITH(device.wait(), says("kernels.cpp:14: kernel 'saxpy' read element 2 of argument "
                                        "2, which has 2 (cube 0, unit 2)."));
}

TEST_CASE("a launch that matches no variant is refused with its line and the reason", "[launch]") {
  const Device device = Device::open();
  const BuiltKernel mirror = stored("mirror");
  const auto x = device.upload(counting<i32>(65));
  const Grid grid{1, 64};
  const std::string place = "launches_test.cpp:" + std::to_string(__LINE__ + 1) + ": kernel";
  CHECK_THROWS_WITH(mirror.launch(device, grid, x, 0), says(place));
  CHECK_THROWS_WITH(mirror.launch(device, Grid{1, {8, 8}}, x, 10),
                    says("no variant for this launch") && says("cubes of 64x1x1, not 8x8x1"));
  CHECK_THROWS_WITH(mirror.launch(device, grid, x, 11), says("has 10 as argument 2, not 11"));
  CHECK_THROWS_WITH(mirror.launch(device, grid, x.as<u32>(), 10),
                    says("takes i32 as argument 1, not u32") && says("takes f32 as argument 1"));
  CHECK_THROWS_WITH(mirror.launch(device, grid, x.slice(1, 64), 10),
                    says("needs argument 1 aligned to 16 bytes, not 4"));
  CHECK_THROWS_WITH(mirror.launch(device, Grid{1 << 25, 64}, x, 10), says("below 2^31"));
  CHECK_THROWS_WITH(mirror.launch(device, Grid::from(device.empty<u32>(1), 64), x, 10),
                    says("is for a grid that is not in a buffer"));

  const BuiltKernel fetch_box = stored("fetch_box");
  const Tensor<i32> square(x.slice(0, 64), {8, 8});
  const auto y = device.empty<i32>(8);
  CHECK_THROWS_WITH(fetch_box.launch(device, Grid{1, 32}, square.broadcast({1, 8, 8}), y),
                    says("takes 2 axes in argument 1, not 3"));
  CHECK_THROWS_WITH(fetch_box.launch(device, Grid{1, 32}, square.permute({1, 0}), y),
                    says("needs a stride of 1 on axis 1 of argument 1"));
  CHECK_THROWS_WITH(fetch_box.launch(device, Grid{1, 32}, square, x), says("(--overlap)"));
  CHECK(x.read() == counting<i32>(65));
}

TEST_CASE("arguments are checked as the compiler would have", "[cpu]") {
  const Device device = Device::open();
  const BuiltKernel saxpy = stored("saxpy");
  const auto x = device.empty<f32>(1);
  const Grid grid = Grid::covering(1);
  CHECK_THROWS_WITH(saxpy.launch(device, grid, x, x), says("takes 3 arguments, not 2"));
  CHECK_THROWS_WITH(saxpy.launch(device, grid, x, x, x),
                    says("argument 1 of kernel 'saxpy' is a buffer, and its Val<f32> takes a num"));
  CHECK_THROWS_WITH(saxpy.launch(device, grid, 1, Tensor<f32>(x, {1}), x),
                    says("is a tensor, and its In<f32> takes a buffer"));
  CHECK_THROWS_WITH(saxpy.launch(device, grid, 1, x.as<i32>(), x), says("holds i32, where"));
  CHECK_THROWS_WITH(stored("tell").launch(device, Grid{1, 8}, 2.5, 1), says("does not fit i8"));
  CHECK_THROWS_WITH(stored("sapxy"), says("has no kernel 'sapxy'") && says("\n  saxpy\n"));
  CHECK_THROWS_WITH(Device::open("check"), says("this runtime has no compiler"));
}

TEST_CASE("threads share a kernel from its first launch on", "[cpu]") {
  const BuiltKernel saxpy = stored("saxpy");
  const Device device = Device::open();
  const auto one = device.upload(std::vector<f32>{1});
  const auto y = device.upload(std::vector<f32>{0});
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int i = 0; i < 4; ++i) {
      threads.emplace_back([&] { saxpy.launch(device.new_stream(), Grid{1, 256}, 1, one, y); });
    }
  }
  CHECK(y.read()[0] == 4);
}

// The stand-in runs nothing. It checks the arguments against the code object's metadata.
TEST_CASE("an AMD GPU takes only its own processor's code", "[.hip]") {
  const BuiltKernel saxpy = stored("saxpy");
  const auto launch = [&](const Device& device) {
    saxpy.launch(device, Grid::covering(3), 2, device.empty<f32>(3), device.empty<f32>(3));
    device.wait();
  };
  CHECK_THAT(loaded_by([&] { launch(Device::open("hip:1")); }), says(" as gfx942 "));
  CHECK_THROWS_WITH(launch(Device::open("hip:0")),
                    says("no variant for the device 'hip:0'") &&
                        says("gfx942: it is for another kind of device"));
}
