#pragma once

// The order of work: queues, the legacy stream's implicit waits, and capture.

#include "driver/driver.hpp"

namespace emulator {

/// A stream of the current context. Null is the legacy stream.
std::shared_ptr<Stream> get_stream(Driver& driver, CUstream handle);

/// What work that is queued on `stream` now must wait for.
std::vector<TaskPtr> predecessors(Stream& stream);

/// Queues an operation, or captures it and returns null. If the queue is full, its oldest work is
/// done first.
TaskPtr submit(Driver& driver, Stream& stream, Operation operation,
               std::vector<TaskPtr> after = {});

/// Completes the work of a stream, then fails if the context has.
void synchronize(Driver& driver, Stream& stream);
/// Completes all the work of a context, whether or not it fails.
void drain(Driver& driver, Context& context);

/// Fails, and spoils the capture, if one forbids this thread the calls that might wait.
void check_safe_during_captures(Driver& driver);
[[noreturn]] void spoil_capture(Capture& capture, CUresult code, const char* why);
void end_capture(Driver& driver, const std::shared_ptr<Capture>& capture);

}  // namespace emulator
