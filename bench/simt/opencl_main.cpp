// Runs simt.cl on an OpenCL runtime for the CPU.

#include "opencl.hpp"
#include "runner.hpp"

namespace bench {
namespace {

class OpenClSide : public Side {
 public:
  explicit OpenClSide(const Case& work)
      : launch_(SIMT_SOURCE, work.name,
                {size_t(work.cubes[0]) * work.units[0], size_t(work.cubes[1]) * work.units[1]},
                {size_t(work.units[0]), size_t(work.units[1])}) {
    for (const Argument& argument : work.arguments) {
      std::visit([&](const auto& value) { pass(value); }, argument);
    }
  }

  void run() override { launch_.run(); }
  void read(size_t position, std::span<std::byte> to) override { launch_.read(position, to); }

 private:
  template <class T>
  void pass(const T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      launch_.pass_scalar(std::as_bytes(std::span(&value, 1)));
    } else {
      launch_.pass_buffer(std::as_bytes(std::span(value)));
    }
  }

  OpenClLaunch launch_;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  using namespace bench;
  const Runner runner = {
      .description = "Checks and times the simt kernels on an OpenCL runtime for the CPU.",
      .device = describe_opencl,
      .make_side = [](const Case& work) { return std::make_unique<OpenClSide>(work); },
  };
  return run_cases(runner, argc, argv);
}
