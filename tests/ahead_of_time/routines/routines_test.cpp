// This file is linked twice. With the compiler, [build] writes the module of KILN_TEST_MODULE, and
// beside it what the calls give when they are compiled as usual. With the small runtime, [small]
// must give the same from the module.

#include <fstream>
#include <kiln/ahead_of_time.hpp>
#include <kiln/kernels.hpp>

#include "ahead_of_time/support.hpp"
#include "cases.hpp"

using namespace test;

namespace {

constexpr Sizes stated = {20, 48, 96};

/// The first are stated. The others have sides of 1, odd ones, and rows of several chunks.
std::vector<Sizes> all_sizes() {
  if (std::getenv("KILN_TEST_FULL") != nullptr) {
    return {stated,      {1, 1, 1},    {3, 5, 4500}, {1, 70, 33},
            {300, 1, 1}, {37, 131, 2}, {1, 3, 9000}, {5000, 2, 3}};
  }
  return {stated, {1, 1, 1}, {3, 5, 4500}};
}

std::vector<f32> values_of(const AnyTensor& tensor) {
  if (tensor.storage().element_type().scalar == Scalar::f32) {
    return tensor.storage().as<f32>().read();
  }
  const std::vector<i32> integers = tensor.storage().as<i32>().read();
  return {integers.begin(), integers.end()};
}

/// Visits the calls that the module must serve, always in one order.
void for_each_call(const std::function<void(const Case&, Sizes, bool is_stated)>& visit) {
  for (const Case& each : cases()) {
    for (const Sizes sizes : all_sizes()) {
      const bool is_stated = sizes.k == stated.k;
      if (is_stated || each.takes_any_size) {
        INFO(each.name << " at " << sizes.m << ", " << sizes.n << ", " << sizes.k);
        visit(each, sizes, is_stated);
      }
    }
  }
}

const Case& named(std::string_view name) {
  return *std::ranges::find(cases(), name, &Case::name);
}

}  // namespace

TEST_CASE("the routines are built at one size, and computed at several", "[build]") {
  const Device device = Device::open();
  build_routines(module_path(), {device.target()}, [](const Device& stand_in) {
    for (const Case& each : cases()) {
      each.run(stand_in, stated);
    }
  });
  std::ofstream expected(module_path() + ".expected", std::ios::binary);
  for_each_call([&](const Case& each, Sizes sizes, bool /*is_stated*/) {
    const std::vector<f32> values = values_of(each.run(device, sizes));
    expected.write(reinterpret_cast<const char*>(values.data()),
                   Index(std::span(values).size_bytes()));
  });
  CHECK(expected.flush().good());
}

TEST_CASE("a build that cannot be right is refused, and leaves the file as it was", "[build]") {
  const std::string path = module_path() + ".other.kbin";
  std::ofstream(path) << "before";
  const auto one = [](const Device& device) { named("own_kernel").run(device, stated); };
  const auto sm_80 = targets_named("sm_80");
  CHECK_THROWS_WITH(build_routines("app.cpp", sm_80, one), says("ends in .kbin"));
  CHECK_THROWS_WITH(build_routines(path, {}, one), says("at least one target"));
  CHECK_THROWS_WITH(build_routines(path, sm_80, [](const Device&) {}), says("launch no kernel"));
  CHECK_THROWS_WITH(build_routines(path, sm_80, one, {.adds = true}), says("is not a module"));
  CHECK_THROWS_WITH(
      build_routines(path, sm_80, [&](const Device&) { build_routines(path, sm_80, one); }),
      says("is running already"));
  CHECK_THROWS_WITH(build_routines("/nowhere/a.kbin", sm_80, one),
                    says("cannot write '/nowhere/a.kbin': No such file"));
  CHECK_THROWS_WITH(targets_named("cpu,sm_1"), says("unknown target 'sm_1'"));
  std::string kept;
  std::ifstream(path) >> kept;
  CHECK(kept == "before");
}

TEST_CASE("with the compiler, a loaded module serves what it has, and the rest is compiled",
          "[both]") {
  load_routines(module_path());
  const Device device = Device::open();
  CHECK_THAT(loaded_by([&] { named("softmax").run(device, stated); }),
             says("from a module") && !says("compil"));
  CHECK_THAT(loaded_by([&] { named("fft").run(device, {2, 2, 7}); }),
             says("compil") || says("disk cache"));
}

TEST_CASE("the small runtime gives the compiler's results from a module", "[small]") {
  const Device device = Device::open();
  CHECK_THROWS_WITH(named("softmax").run(device, stated),
                    says("cases.cpp:") && says("has not called load_routines"));
  load_routines(module_path());

  std::ifstream file(module_path() + ".expected", std::ios::binary);
  size_t general_plans = 0;
  for_each_call([&](const Case& each, Sizes sizes, bool is_stated) {
    std::vector<f32> found;
    const std::string log = loaded_by([&] { found = values_of(each.run(device, sizes)); });
    const bool is_general = log.find("the general kernel") != std::string::npos;
    general_plans += size_t(is_general);
    CHECK(!(is_stated && is_general));
    std::vector<f32> expected(found.size());
    REQUIRE(file.read(reinterpret_cast<char*>(expected.data()),
                      Index(std::span(expected).size_bytes())));
    f32 largest = 0;
    size_t wrong = 0;
    for (const f32 value : expected) {
      largest = std::max(largest, std::abs(value));
    }
    const f32 tolerance = is_stated || is_reproducible() ? 0 : 1e-5F * largest;
    for (size_t i = 0; i < found.size(); ++i) {
      wrong += size_t(!(std::abs(found[i] - expected[i]) <= tolerance));
    }
    CHECK(wrong == 0);
  });
  CHECK(general_plans > cases().size() / 2);
}

TEST_CASE("a call that no module has is refused with the cause", "[misses]") {
  load_routines(module_path());
  const Device device = Device::open();
  const Tensor<f64> x = device.empty<f64>({4, 4});
  CHECK_THROWS_WITH(kernels::softmax(device, x, 1, x),
                    says("routines_test.cpp:") && says("kernel 'normalize' on (f64, f64") &&
                        says("built for other types") && says("build_routines"));
  CHECK_THROWS_WITH(named("fft").run(device, {2, 2, 7}), says("other types, ranks, sizes"));

  // It has the name and the parameters of one that was built, and computes something else.
  const auto triple = kernel("triple", [](InOut<f32> y) {
    if_(absolute_pos() < y.size(), [&] { y[absolute_pos()] *= 4; });
  });
  CHECK_THROWS_WITH(triple.launch(device, Grid::covering(96), device.empty<f32>(96)),
                    says("has no code"));
  const auto stranger = kernel("stranger", [](Out<f32> y) { y[0] = 1; });
  CHECK_THROWS_WITH(stranger.launch(device, Grid(1, 1), device.empty<f32>(1)),
                    says("no loaded module has it"));

  load_routines(KEPT "/version_4.kbin");
  const auto tell = kernel("tell", [](Out<f32> y) { y[0] = 1; });
  CHECK_THROWS_WITH(tell.launch(device, Grid(1, 1), device.empty<f32>(1)),
                    says("serves only Module::kernel"));

  CHECK_THROWS_WITH(Module::load(module_path()).kernel("triple"), says("only routines"));
  CHECK_THROWS_WITH(load_routines(KEPT "/version_3.kbin"), says("has no routines"));
  CHECK_THROWS_WITH(build_routines("a.kbin", {device.target()}, {}), says("needs the compiler"));
}
