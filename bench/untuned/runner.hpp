#pragma once

// The command line that both sides' programs share, and that bench/untuned_suite.py calls.

#include "side.hpp"

namespace bench::untuned {

struct Runner {
  std::string description;
  /// What `--unchecked` sets, for a side that has that option.
  bool* unchecked = nullptr;
  /// The device in a few words.
  std::function<std::string()> device;
  std::function<std::unique_ptr<Side>(const Case&, const Work&)> make_side;
};

/// Does what the command line asks, and returns the exit status. The first failure ends it.
///
/// With `--serve FILE` it takes a request from each line of its input, so that one process can
/// have a turn at every case:
///
///   save CASE   runs the case once, and writes its results to FILE
///   time CASE   runs it once, compares the results with those in FILE, and times it
///
/// Each is answered by a line with the case, "saved" or the median in ms, and the device, with tabs
/// between. Cases on the command line are timed without a comparison, which is for profiling.
int run_cases(const Runner& runner, int argc, char** argv);

}  // namespace bench::untuned
