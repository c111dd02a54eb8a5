#include "fuzz/crashes.hpp"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <system_error>

#include "fuzz/compare.hpp"
#include "ir/passes/passes.hpp"
#include "ir/text/text.hpp"

namespace fuzz {
namespace {

/// The signal that ends a child which does that, or 0.
int signal_of(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    work();
    _exit(0);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) {
    throw std::system_error(errno, std::generic_category(), "Cannot run a child");
  }
  if (WIFSIGNALED(status)) {
    return WTERMSIG(status);
  }
  if (WEXITSTATUS(status) != 0) {
    throw Error("The kernel did not run.");
  }
  return 0;
}

bool uses_add_sat(ir::Function kernel) {
  ir::promote_locals(kernel);
  ir::remove_dead_code(kernel);
  return ir::contains(kernel.body, [](const ir::Inst& inst) { return inst.op == ir::Op::add_sat; });
}

}  // namespace

int shrink_crash(u64 seed, const std::string& device, bool plants_fault) {
  const Sample sample = generate(seed);
  const auto signal_for = [&](const ir::Function& kernel) {
    return signal_of([&] {
      const Device opened = Device::open(device);
      close(STDERR_FILENO);
      if (plants_fault && uses_add_sat(kernel.clone())) {
        std::abort();
      }
      std::string details;
      compare(kernel, sample.cubes, seed, {device, opened.target(), opened}, details);
    });
  };
  const int signal = signal_for(sample.kernel);
  if (signal == 0) {
    fmt::print("Seed {} does not crash on {}.\n", seed, device);
    return 0;
  }
  const ir::Function small = shrink(sample.kernel.clone(), [&](const ir::Function& kernel) {
    return signal_for(kernel) == signal;
  });
  fmt::print(
      "// Seed {}, in {} cubes, gets signal {} on {}. Shrunk from {} to {} instructions.\n{}", seed,
      sample.cubes, signal, device, ir::instruction_count(sample.kernel.body),
      ir::instruction_count(small.body), ir::print(small, ir::SourceLines::omit));
  return 1;
}

}  // namespace fuzz
