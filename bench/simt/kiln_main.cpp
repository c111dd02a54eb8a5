#include "describe.hpp"
#include "kiln_side.hpp"
#include "runner.hpp"

int main(int argc, char** argv) {
  using namespace bench;
  std::string name;
  bool unchecked = false;
  const auto device = [&] {
    return name.empty() ? kiln::Device::open() : kiln::Device::open(name);
  };
  const Runner runner = {
      .description = "Checks and times the simt kernels on Kiln.",
      .options = {{"--device", &name, "The device; Kiln's default otherwise"},
                  {"--unchecked", &unchecked, "Turn bounds checks off"}},
      .device = [&] { return describe(device()); },
      .make_side =
          [&](const Case& work) {
            return make_kiln_side(device(), work, unchecked ? Checks::off : Checks::on);
          },
  };
  return run_cases(runner, argc, argv);
}
