// `kiln bench`: the time of a launch or a built-in routine, beside that of a plain copy.

#include <algorithm>
#include <cmath>

#include "arguments/kernel_call.hpp"
#include "arguments/words.hpp"
#include "core/scalar.hpp"
#include "kiln/kernels/elementwise.hpp"
#include "runtime/discovery.hpp"
#include "sources/builtins.hpp"
#include "system/files.hpp"
#include "system/timing.hpp"

namespace kiln::cli {
namespace {

/// A mistake is on the command line, so its message names no source line.
constexpr std::source_location nowhere;

constexpr f64 most_seconds = 3600;

struct Measurement {
  u64 bytes() const { return bytes_read + bytes_written; }
  f64 bytes_a_second() const { return f64(bytes()) / timing.median(); }

  std::string name;
  Timing timing;
  u64 bytes_read = 0;
  u64 bytes_written = 0;
};

f64 read_seconds(const std::string& text) {
  const auto bits = read_number(Scalar::f64, text);
  const f64 seconds = bits ? float_value(Scalar::f64, *bits) : -1;
  if (!(seconds >= 0 && seconds <= most_seconds)) {
    fail("--seconds takes a number from 0 to {}, not '{}'.", most_seconds, text);
  }
  return seconds;
}

u64 read_copy_size(const std::string& text) {
  const u64 bytes = read_number(Scalar::u64, text).value_or(0);
  if (bytes == 0 || bytes % sizeof(u32) != 0 || bytes > u64(max_buffer_bytes)) {
    fail("--copy-size takes a multiple of 4 bytes, from 4 to 2^48, not '{}'.", text);
  }
  return bytes;
}

u64 bytes_of(const std::vector<AnyTensor>& tensors) {
  u64 bytes = 0;
  for (const AnyTensor& tensor : tensors) {
    bytes += tensor.size() * size_of(tensor.storage().element_type());
  }
  return bytes;
}

Measurement measure_kernel(const KernelChoice& choice, const RunOptions& options,
                           const Device& device, f64 seconds) {
  const Source source(choice);
  detail::KernelState& kernel = source.choose(choice.name);
  const KernelCall call(source, kernel, choice, options, device);
  Measurement result{kernel.name(),
                     time_launches(device.stream(), seconds, [&] { call.launch(); })};
  for (size_t i = 0; i < kernel.params().size(); ++i) {
    if (const detail::ParamInfo& param = kernel.params()[i]; param.is_memory()) {
      const u64 bytes = call.buffer(i).size() * size_of(call.buffer(i).element_type());
      result.bytes_read += param.access != detail::Access::out ? bytes : 0;
      result.bytes_written += is_written(param) ? bytes : 0;
    }
  }
  return result;
}

Measurement measure_routine(const Builtin& routine, const KernelChoice& choice,
                            const RunOptions& options, const Device& device, f64 seconds) {
  refuse_kernel_options(routine, choice, options);
  Call call(routine, choice, options.arguments, device, false);
  Timing timing = time_launches(device.stream(), seconds, [&] {
    call.forget_outputs();
    routine.launch(call);
  });
  return {routine.name, std::move(timing), bytes_of(call.tensors_read()), bytes_of(call.outputs())};
}

/// The faster of two copies. The driver's own has only one thread on the CPU.
Measurement measure_copy(const Device& device, u64 bytes, f64 seconds) {
  const Stream stream = device.stream();
  const auto count = Index(bytes / sizeof(u32));
  const auto allocate = [&] {
    try {
      return Tensor(device.empty<u32>(count), {count});
    } catch (const DeviceError& error) {
      fail("the copy that measures the limit has no room. Give a lower --copy-size: {}",
           error.what());
    }
  };
  const Tensor<u32> from = allocate();
  const Tensor<u32> to = allocate();
  // Pages that were never written may all be one page of zeros.
  stream.fill(from.storage().as<u32>(), 0x9e3779b9);
  const Timing by_driver =
      time_launches(stream, seconds, [&] { stream.copy(to.storage(), from.storage()); });
  const Timing by_kernel =
      time_launches(stream, seconds, [&] { kernels::copy({device, nowhere}, from, to); });
  return {"copy", by_driver.median() < by_kernel.median() ? by_driver : by_kernel, bytes, bytes};
}

/// Four significant digits, and no exponent.
std::string rounded(f64 value) {
  const int whole_digits = value > 0 ? int(std::floor(std::log10(value))) + 1 : 1;
  return format("{:.{}f}", value, std::max(0, 4 - whole_digits));
}

/// A time, in the unit that suits `typical`.
std::string time_text(f64 seconds, f64 typical) {
  return typical >= 1      ? rounded(seconds) + " s"
         : typical >= 1e-3 ? rounded(seconds * 1e3) + " ms"
                           : rounded(seconds * 1e6) + " us";
}

std::string report(const Device& device, const Measurement& work, const Measurement& copy) {
  const Timing& timing = work.timing;
  const auto at = [&](f64 fraction) {
    return time_text(timing.quantile(fraction), timing.median());
  };
  return format(
      "kernel     {}\n"
      "device     {}: {}\n"
      "median     {} ({} samples of {} launch{})\n"
      "spread     {} to {} (the middle half), {} to {} (all)\n"
      "bytes      {} ({} read, {} written)\n"
      "bandwidth  {} GB/s ({}% of the limit)\n"
      "limit      {} GB/s (a copy reads {} bytes and writes as many in {})\n",
      work.name, device.name(), detail::description_of(detail::DeviceAccess::state(device)),
      at(0.5), timing.samples.size(), timing.batch, timing.batch == 1 ? "" : "es", at(0.25),
      at(0.75), at(0), at(1), work.bytes(), work.bytes_read, work.bytes_written,
      rounded(work.bytes_a_second() / 1e9),
      rounded(100 * work.bytes_a_second() / copy.bytes_a_second()),
      rounded(copy.bytes_a_second() / 1e9), copy.bytes_read,
      time_text(copy.timing.median(), copy.timing.median()));
}

}  // namespace

void bench(const KernelChoice& choice, const RunOptions& launch, const BenchOptions& options) {
  const f64 seconds = read_seconds(options.seconds);
  const u64 copy_size = read_copy_size(options.copy_size);
  const Device device = launch.device ? Device::open(*launch.device) : Device::open();
  if (detail::DeviceAccess::state(device).driver().interprets()) {
    fail("the device '{}' interprets kernels, so their times mean nothing. Use kiln run there.",
         device.name());
  }
  const Builtin* routine = find_routine(choice.source);
  const Measurement work = routine != nullptr
                               ? measure_routine(*routine, choice, launch, device, seconds)
                               : measure_kernel(choice, launch, device, seconds);
  print(report(device, work, measure_copy(device, copy_size, seconds / 4)));
}

}  // namespace kiln::cli
