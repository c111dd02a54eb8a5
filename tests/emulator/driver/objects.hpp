#pragma once

// What the handles of the Driver API name.

#include <thread>

#include "driver/scheduler.hpp"
#include "ptx/launch.hpp"

namespace emulator {

struct Context;

struct Object {
  virtual ~Object() = default;

  /// Null for an object that belongs to none. The handle dies with the context.
  std::shared_ptr<Context> context;
};

struct Module : Object {
  static constexpr const char* noun = "module";

  std::shared_ptr<const Program> program;
  std::vector<CUfunction> functions;  ///< One for each kernel of the program.
};

struct Function : Object {
  static constexpr const char* noun = "function";

  CUmodule module = nullptr;
  std::shared_ptr<const Program> program;
  const Kernel* kernel = nullptr;
  std::size_t max_dynamic_shared_bytes = 0;
  int carveout = -1;
};

struct Node {
  Operation operation;
  std::vector<std::size_t> after;  ///< Earlier nodes.
};

struct Graph : Object {
  static constexpr const char* noun = "graph";

  std::vector<Node> nodes;
};

struct GraphExec : Object {
  static constexpr const char* noun = "executable graph";

  std::vector<Node> nodes;
  TaskPtr last_launch;
};

struct Stream;

struct Capture {
  std::vector<Node> nodes;
  /// The first began the capture, and the rest joined it through events. Empty once it has ended.
  std::vector<std::shared_ptr<Stream>> streams;
  int mode = CU_CAPTURE_GLOBAL;
  std::thread::id thread;
  bool is_invalid = false;
};

/// A place in a capture: the nodes that the next one depends on.
struct CapturePoint {
  std::shared_ptr<Capture> capture;
  std::vector<std::size_t> nodes;
};

struct Stream : Object {
  static constexpr const char* noun = "stream";

  bool is_blocking = false;
  /// The newest is last, and depends on all the others.
  std::deque<TaskPtr> queue;
  std::size_t load = 0;  ///< The weight of the queue.
  CapturePoint captured;

  TaskPtr last() const { return queue.empty() ? nullptr : queue.back(); }
};

struct Event : Object {
  static constexpr const char* noun = "event";

  bool has_timing = true;
  TaskPtr marker;
  CapturePoint captured;
};

struct Context {
  Owner id = 0;
  CUdevice device = 0;
  std::size_t allocated_bytes = 0;
  std::shared_ptr<CUresult> error = std::make_shared<CUresult>(CUDA_SUCCESS);
  /// The first is the legacy stream.
  std::vector<std::shared_ptr<Stream>> streams;
  /// What destroyed streams left undone.
  std::deque<TaskPtr> orphans;
};

}  // namespace emulator
