#include "kiln_side.hpp"
#include "runner.hpp"
#include "simt/describe.hpp"

int main(int argc, char** argv) {
  using namespace bench::untuned;
  bool unchecked = false;
  const Runner runner = {
      .description = "Checks and times the untuned kernels on Kiln's device cpu.",
      .unchecked = &unchecked,
      .device = [] { return bench::describe(kiln::Device::open("cpu")); },
      .make_side =
          [&](const Case& which, const Work& work) {
            return make_kiln_side(kiln::Device::open("cpu"), which.name, work,
                                  unchecked ? bench::Checks::off : bench::Checks::on);
          },
  };
  return run_cases(runner, argc, argv);
}
