#include "system/timing.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace kiln::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t least_samples = 5;
/// Short launches are timed in batches of at least this long, so that the events count for little.
constexpr f64 batch_seconds = 1e-3;
/// A launch of an empty grid queues nothing, so no batch of them takes long.
constexpr int largest_batch = 4096;

f64 seconds_since(Clock::time_point start) {
  return std::chrono::duration<f64>(Clock::now() - start).count();
}

}  // namespace

f64 Timing::quantile(f64 fraction) const {
  const f64 place = fraction * f64(samples.size() - 1);
  return std::lerp(samples[size_t(place)], samples[size_t(std::ceil(place))],
                   place - std::floor(place));
}

Timing time_launches(const Stream& stream, f64 seconds, const std::function<void()>& launch) {
  Timing timing;
  const auto time_batch = [&] {
    const Event start = stream.mark();
    for (int i = 0; i < timing.batch; ++i) {
      launch();
    }
    return stream.mark().seconds_since(start);
  };
  // The first launch compiles, and touches each page for the first time.
  time_batch();
  for (const auto start = Clock::now();;) {
    if (time_batch() < batch_seconds && timing.batch < largest_batch) {
      timing.batch *= 2;
    } else if (seconds_since(start) >= seconds / 5) {
      break;
    }
  }
  for (const auto start = Clock::now();
       timing.samples.size() < least_samples || seconds_since(start) < seconds;) {
    timing.samples.push_back(time_batch() / timing.batch);
  }
  std::ranges::sort(timing.samples);
  return timing;
}

}  // namespace kiln::cli
