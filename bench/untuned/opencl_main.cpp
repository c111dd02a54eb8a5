// Runs each batch's kernels.cl on an OpenCL runtime for the CPU.

#include "opencl.hpp"
#include "runner.hpp"

namespace bench::untuned {
namespace {

/// With as many axes as `units` uses, as a host program for OpenCL would give.
cl::NDRange range_of(const Shape& shape, const Shape& units) {
  const std::size_t x = shape.x, y = shape.y, z = shape.z;
  return units.z > 1 ? cl::NDRange(x, y, z) : units.y > 1 ? cl::NDRange(x, y) : cl::NDRange(x);
}

Shape in_whole_cubes(const Work& work) {
  const auto round_up = [](int units, int cube) { return (units + cube - 1) / cube * cube; };
  return {round_up(work.units.x, work.cube.x), round_up(work.units.y, work.cube.y),
          round_up(work.units.z, work.cube.z)};
}

class OpenClSide : public Side {
 public:
  OpenClSide(const Case& which, const Work& work)
      : launch_(UNTUNED_FOLDER "/" + which.batch + "/kernels.cl", which.name,
                range_of(in_whole_cubes(work), work.units), range_of(work.cube, work.units)) {
    for (const Argument& argument : work.arguments) {
      if (argument.role == Role::scalar) {
        launch_.pass_scalar(argument.bytes());
      } else {
        launch_.pass_buffer(argument.bytes());
      }
    }
  }

  void run() override { launch_.run(); }

  void read(std::size_t position, std::span<std::byte> destination) override {
    launch_.read(position, destination);
  }

  void write(std::size_t position, std::span<const std::byte> source) override {
    launch_.write(position, source);
  }

 private:
  OpenClLaunch launch_;
};

}  // namespace
}  // namespace bench::untuned

int main(int argc, char** argv) {
  using namespace bench::untuned;
  const Runner runner = {
      .description = "Checks and times the untuned kernels on an OpenCL runtime for the CPU.",
      .device = bench::describe_opencl,
      .make_side = [](const Case& which,
                      const Work& work) { return std::make_unique<OpenClSide>(which, work); },
  };
  return run_cases(runner, argc, argv);
}
