// `kiln run`: one launch or one built-in routine, on arguments from the command line.

#include <unistd.h>

#include <list>
#include <set>

#include "arguments/kernel_call.hpp"
#include "arguments/npy.hpp"
#include "arguments/words.hpp"
#include "kiln/runtime/tensor.hpp"
#include "sources/builtins.hpp"
#include "system/files.hpp"

namespace kiln::cli {
namespace {

using detail::KernelState;

/// How many numbers of one buffer a terminal is shown.
constexpr Index terminal_limit = 1000;

/// The positions of the Out and InOut buffers, counting from 1.
std::vector<size_t> written_positions(const KernelState& kernel) {
  std::vector<size_t> positions;
  for (size_t i = 0; i < kernel.params().size(); ++i) {
    if (is_written(kernel.params()[i])) {
      positions.push_back(i + 1);
    }
  }
  return positions;
}

std::map<size_t, std::string> output_files(const KernelChoice& choice, const RunOptions& options,
                                           const std::vector<size_t>& positions, const char* kind) {
  auto files = assign("-o", options.outputs, positions, kind);
  std::set<std::filesystem::path> seen;
  for (const auto& [position, file] : files) {
    refuse_to_replace(choice.source, file);
    std::error_code unknown;
    const auto place =
        std::filesystem::weakly_canonical(std::filesystem::path(".") / file, unknown);
    if (!unknown && !seen.insert(place).second && file != "/dev/null") {
      fail("-o names '{}' for two buffers.", file);
    }
  }
  return files;
}

/// Saves each result that has a file, and prints the others under `noun` and their number.
void deliver(const std::map<size_t, Array>& results, const std::map<size_t, std::string>& files,
             const char* noun) {
  // No file is replaced until all are written.
  std::list<PendingFile> pending;
  std::string text;
  const Index limit = isatty(STDOUT_FILENO) != 0 ? terminal_limit : max_buffer_bytes;
  for (const auto& [number, array] : results) {
    if (files.contains(number)) {
      pending.emplace_back(files.at(number), to_npy(array));
    } else {
      text += format("# {} {}: {}\n{}", noun, number, describe(array), to_text(array, limit));
    }
  }
  print(text);
  for (PendingFile& file : pending) {
    file.commit();
  }
}

void run_kernel(const KernelChoice& choice, const RunOptions& options, const Device& device) {
  const Source source(choice);
  KernelState& kernel = source.choose(choice.name);
  const std::vector<size_t> written = written_positions(kernel);
  const auto files = output_files(choice, options, written, "Out or InOut");
  KernelCall call(source, kernel, choice, options, device);
  call.launch();
  device.wait();

  std::map<size_t, Array> results;
  for (const size_t position : written) {
    results[position] = call.read_back(position - 1);
  }
  deliver(results, files, "argument");
}

void run_routine(const Builtin& routine, const KernelChoice& choice, const RunOptions& options,
                 const Device& device) {
  refuse_kernel_options(routine, choice, options);
  Call call(routine, choice, options.arguments, device, false);
  routine.launch(call);
  device.wait();

  std::map<size_t, Array> results;
  std::vector<size_t> numbers;
  for (const AnyTensor& output : call.outputs()) {
    const ElementType type = output.storage().element_type();
    Array& array = results[numbers.emplace_back(numbers.size() + 1)];
    array = {type.scalar,
             {output.shape().begin(), output.shape().end()},
             std::string(output.size() * size_of(type), 0)};
    output.storage().read_bytes(std::as_writable_bytes(std::span(array.bytes)));
  }
  deliver(results, output_files(choice, options, numbers, "output"), "output");
}

}  // namespace

void run(const KernelChoice& choice, const RunOptions& options) {
  const Device device = options.device ? Device::open(*options.device) : Device::open();
  if (const Builtin* routine = find_routine(choice.source)) {
    run_routine(*routine, choice, options, device);
  } else {
    run_kernel(choice, options, device);
  }
}

}  // namespace kiln::cli
