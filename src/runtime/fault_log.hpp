#pragma once

// The faults that no wait has thrown yet. Every call here needs the device's lock.
//
// A fault *reaches* the work that is ordered after its launch, on any stream. Only a wait for such
// work throws it, so a thread with a stream of its own neither takes nor loses another's fault.

#include <span>
#include <string>

#include "runtime/hazards.hpp"

namespace kiln::detail {

/// `waiter` and the later work of its stream wait for `awaited`.
struct Dependency {
  Point awaited;
  Point waiter;
};

/// A result on its way to the host.
struct Receipt {
  Point point;
  /// A fault that reached it and has been thrown.
  std::string fault;
};

class FaultLog {
 public:
  /// False once the stream has many. Those reach all that another of its faults would.
  bool has_room_for(const StreamState& stream) const;
  /// `unfinished` holds every dependency that can lead from the launch.
  void add(Point launch, std::string message, std::span<const Dependency> unfinished);
  void follow(const Dependency& dependency);
  bool reaches(Point point) const;

  /// Throws UsageError with the first fault that reaches `point`, if there is one. That stands for
  /// the later faults of its stream that reach `point` too.
  void throw_if_reached(Point point);

  /// While a receipt is watched, it learns of the faults that are thrown.
  void watch(Receipt& receipt) { receipts_.push_back(&receipt); }
  void unwatch(const Receipt& receipt) { std::erase(receipts_, &receipt); }

 private:
  struct Fault {
    const StreamState* origin() const { return reach.front().stream; }
    bool reaches(Point point) const;
    /// Whether it now reaches more.
    bool follow(const Dependency& dependency);

    std::string message;
    /// The first command that it reaches on each stream, starting with its own launch.
    std::vector<Point> reach;
  };

  std::vector<Fault> faults_;
  std::vector<Receipt*> receipts_;
};

}  // namespace kiln::detail
