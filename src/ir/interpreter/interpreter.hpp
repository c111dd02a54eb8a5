#pragma once

// Runs a kernel one unit at a time, by the op table. That defines what every op means, and whatever
// a device would leave undefined is a *finding* here.

#include <functional>
#include <span>

#include "ir/interpreter/code.hpp"

namespace kiln::ir {

/// A scalar's bits, or a buffer.
struct Actual {
  u64 bits = 0;
  std::byte* data = nullptr;
  /// For each byte of `data`, whether anything has written it.
  u8* written = nullptr;
  Index length = 0;
};

/// Threads that the caller lends to a launch.
class Threads {
 public:
  virtual ~Threads() = default;

  /// Includes the calling thread.
  virtual unsigned count() const = 0;
  /// Calls `work(0)` on this thread, and at the same time `work(i)` on any number of others, each
  /// with its own `i` below `count()`. Returns when all those calls have. `work` does not throw.
  virtual void run(const std::function<void(unsigned)>& work) = 0;
};

struct Launch {
  std::array<Index, 3> cubes = {1, 1, 1};
  u32 plane_dim = 1;
  /// One for each parameter.
  std::span<const Actual> actuals;
  /// If null, the launch runs on the calling thread alone.
  Threads* threads = nullptr;
};

class Interpreter {
 public:
  /// Takes a kernel as it was recorded or optimised, with only its prints lowered.
  /// The target says which units hold the elements of a fragment.
  explicit Interpreter(Function kernel, const Target& target = {});

  /// The first finding, as a message with its lines. The launch goes on after a bad access, which
  /// does nothing, and after a race. It stops where no unit can go on.
  ///
  /// The finding and the buffers are those of running the clusters in order, whatever the threads.
  std::optional<std::string> run(const Launch& launch) const;

 private:
  Function kernel_;
  interpreter::Code code_;
};

}  // namespace kiln::ir
