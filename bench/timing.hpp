#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <vector>

namespace bench {

/// The time of each run in ms, for at least `runs` runs and at least `seconds` in all.
/// `prepare` is called before each run, and is not timed.
inline std::vector<double> time_runs(const std::function<void()>& run, int runs, double seconds,
                                     const std::function<void()>& prepare = {}) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> times;
  const auto end = Clock::now() + std::chrono::duration<double>(seconds);
  while (std::ssize(times) < runs || Clock::now() < end) {
    if (prepare) {
      prepare();
    }
    const auto start = Clock::now();
    run();
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  return times;
}

inline double median_of(std::vector<double> times) {
  std::ranges::sort(times);
  return (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
}

/// Warms up, then gives the median of 11 runs, or of as many more as fill `seconds`.
inline double median_ms(const std::function<void()>& run, double seconds = 0.5,
                        const std::function<void()>& prepare = {}) {
  time_runs(run, 1, 0.1, prepare);
  return median_of(time_runs(run, 11, seconds, prepare));
}

}  // namespace bench
