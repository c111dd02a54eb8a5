#include <sys/mman.h>
#include <unistd.h>

#include "frontend/kernel_state.hpp"
#include "fuzz/patterns.hpp"
#include "ir/interpreter/interpreter.hpp"
#include "kiln/runtime/interop.hpp"

namespace fuzz {
namespace {

constexpr std::array<size_t, 10> element_sizes = {1, 2, 4, 8, 1, 2, 4, 8, 4, 4};
constexpr size_t counts_position = 8;

using Memory = std::array<std::vector<u8>, element_sizes.size()>;

Memory first_memory(const PatternSample& sample, u64 seed) {
  std::mt19937_64 dice(seed);
  Memory memory;
  const Index units = sample.width * sample.height;
  for (size_t i = 0; i < memory.size(); ++i) {
    const Index length = i == counts_position  ? units + 16
                         : i > counts_position ? 12
                         : sample.missing == 0
                             ? units * elements_per_unit + 700
                             : units * (elements_per_unit + 1 - sample.missing) - Index(dice() % 2);
    memory.at(i).resize(length * element_sizes.at(i));
    for (size_t byte = 0; byte < memory.at(i).size(); ++byte) {
      memory.at(i)[byte] = u8(i != counts_position ? dice() : byte % 4 == 0 ? dice() % 12 : 0);
    }
  }
  return memory;
}

std::optional<std::string> interpret(const PatternSample& sample, u32 plane_dim, Memory& memory) {
  std::vector<u8> written(std::ranges::max(memory, {}, &std::vector<u8>::size).size(), 1);
  std::vector<ir::Actual> actuals;
  actuals.reserve(memory.size());
  for (size_t i = 0; i < memory.size(); ++i) {
    actuals.push_back({0, reinterpret_cast<std::byte*>(memory.at(i).data()), written.data(),
                       Index(memory.at(i).size() / element_sizes.at(i))});
  }
  for (const i64 scalar : {sample.width, sample.height, sample.far}) {
    actuals.push_back({u64(scalar)});
  }
  return ir::Interpreter(sample.kernel.clone()).run({sample.cubes, plane_dim, actuals});
}

/// A copy that ends or starts at a page that cannot be touched, so that a stray load crashes.
Buffer<u8> guarded_copy(const Device& device, const std::vector<u8>& bytes, bool is_at_end) {
  const auto page = size_t(getpagesize());
  const size_t usable = (bytes.size() + page - 1) / page * page;
  void* mapped = mmap(nullptr, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  u8* first = static_cast<u8*>(mapped) + page;
  if (mapped == MAP_FAILED || mprotect(first, usable, PROT_READ | PROT_WRITE) != 0) {
    throw std::bad_alloc();
  }
  first += is_at_end ? usable - bytes.size() : 0;
  std::ranges::copy(bytes, first);
  return wrap_buffer(
      device, first, std::ssize(bytes),
      std::shared_ptr<void>(mapped, [=](void* all) { munmap(all, usable + 2 * page); }));
}

/// Gives the fault's message, or nothing.
std::string run_on(const Device& device, const PatternSample& sample, Memory& memory) {
  std::vector<Buffer<u8>> all;
  for (const std::vector<u8>& bytes : memory) {
    all.push_back(device.target().backend == Backend::cpu
                      ? guarded_copy(device, bytes, sample.far % 4 != 0)
                      : device.upload(bytes));
  }
  const auto [x, y, z] = sample.kernel.cube;
  Kernel<In<u8>, In<u16>, In<u32>, In<u64>, InOut<u8>, InOut<u16>, InOut<u32>, InOut<u64>, In<i32>,
         InOut<u32>, Val<i64>, Val<i64>, Val<i64>>(detail::kernel_from_ir(sample.kernel.clone()))
      .launch(device, Grid{{sample.cubes[0], sample.cubes[1], sample.cubes[2]}, {x, y, z}}, all[0],
              all[1].as<u16>(), all[2].as<u32>(), all[3].as<u64>(), all[4], all[5].as<u16>(),
              all[6].as<u32>(), all[7].as<u64>(), all[8].as<i32>(), all[9].as<u32>(), sample.width,
              sample.height, sample.far);
  std::string fault;
  try {
    device.wait();
  } catch (const UsageError& error) {
    fault = error.what();
  }
  for (size_t i = 0; i < memory.size(); ++i) {
    memory.at(i) = all[i].read();
  }
  return fault;
}

}  // namespace

Verdict compare(const PatternSample& sample, u64 seed, const Side& side, std::string& details,
                bool& has_faulted) {
  Memory wanted = first_memory(sample, seed);
  Memory got = wanted;
  const auto finding = interpret(sample, side.target.plane_dim, wanted);
  has_faulted = finding.has_value();
  if (finding && finding->find(", which has ") == std::string::npos) {
    details = *finding;
    return Verdict::is_ill_defined;
  }
  try {
    const std::string fault = run_on(*side.device, sample, got);
    if (got != wanted || fault.empty() == has_faulted) {
      details = (got != wanted ? "The bits are not the interpreter's. " : "") +
                ("It found: " + finding.value_or("nothing")) + " The device: " + fault;
      return Verdict::differs;
    }
    if (has_faulted && side.target.backend == Backend::cpu &&
        (sample.kernel.cube[0] % side.target.plane_dim == 0 || sample.kernel.cube[1] == 1)) {
      got = first_memory(sample, seed);
      setenv("KILN_OPT", "0", 1);
      const std::string plain = run_on(*side.device, sample, got);
      unsetenv("KILN_OPT");
      details = "Optimised: " + fault + " And not: " + plain;
      return plain == fault && got == wanted ? Verdict::agrees : Verdict::differs;
    }
  } catch (const Error& error) {
    details = error.what();
    return Verdict::differs;
  }
  return Verdict::agrees;
}

}  // namespace fuzz
