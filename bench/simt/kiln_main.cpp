#include "kiln_side.hpp"
#include "runner.hpp"
#include "runtime/device_state.hpp"

namespace {

std::string describe(const kiln::Device& device) {
  for (const kiln::detail::DeviceStatus& status : kiln::detail::list_devices()) {
    if (status.name == device.name()) {
      return status.description;
    }
  }
  throw std::runtime_error("Kiln does not list the device " + device.name() + ".");
}

}  // namespace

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
