#pragma once

// Timing repeated work by a device's own clock.

#include <functional>
#include <vector>

#include "kiln/runtime/stream.hpp"

namespace kiln::cli {

struct Timing {
  /// The time that `fraction` of the samples lie below, interpolated between two of them.
  f64 quantile(f64 fraction) const;
  f64 median() const { return quantile(0.5); }

  /// The seconds of one launch in each sample, in ascending order. Never empty.
  std::vector<f64> samples;
  /// How many launches each sample is the mean of.
  int batch = 1;
};

/// Warms up for a fifth of `seconds`, and then takes samples for that long, but at least five.
/// `launch` queues the work on `stream`. A fault of any launch is thrown.
Timing time_launches(const Stream& stream, f64 seconds, const std::function<void()>& launch);

}  // namespace kiln::cli
