#include "driver/streams.hpp"

namespace emulator {
namespace {

constexpr std::size_t queue_capacity = 1024;
constexpr std::uintptr_t legacy_stream = 1;

TaskPtr enqueue(Driver& driver, Stream& stream, Operation operation, std::vector<TaskPtr> after) {
  stream.load += operation.weight;
  TaskPtr task =
      driver.scheduler.add(std::move(operation), std::move(after), stream.context->error);
  stream.queue.push_back(task);
  while (stream.queue.size() > 1) {
    const TaskPtr oldest = stream.queue.front();
    if (oldest->state == Task::done) {
      stream.load -= oldest->operation.weight;
      stream.queue.pop_front();
    } else if (stream.load > queue_capacity) {
      driver.scheduler.complete(oldest);
    } else {
      break;
    }
  }
  return task;
}

void check_not_capturing(const Stream& stream) {
  if (stream.captured.capture) {
    spoil_capture(*stream.captured.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                  "the stream is capturing");
  }
}

void check_valid(const Capture& capture) {
  if (capture.is_invalid) {
    fail(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, {"an earlier error spoiled the capture"});
  }
}

void wait_in_capture(const std::shared_ptr<Stream>& stream, const CapturePoint& point) {
  CapturePoint& own = stream->captured;
  if (!point.capture) {
    spoil_capture(*own.capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
                  "the event was recorded outside the capture");
  }
  if (point.capture->streams.empty()) {
    fail(CUDA_ERROR_CAPTURED_EVENT, {"the event was recorded in a capture that has ended"});
  }
  if (stream == stream->context->streams.front()) {
    spoil_capture(*point.capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                  "the legacy stream cannot join a capture");
  }
  if (!own.capture) {
    own.capture = point.capture;
    own.capture->streams.push_back(stream);
  } else if (own.capture != point.capture) {
    spoil_capture(*own.capture, CUDA_ERROR_STREAM_CAPTURE_MERGE,
                  "the event belongs to another capture");
  }
  own.nodes.insert(own.nodes.end(), point.nodes.begin(), point.nodes.end());
}

/// The latest record of an event that is to be waited for or asked about.
TaskPtr marker_of(const Event& event) {
  if (event.captured.capture) {
    spoil_capture(*event.captured.capture, CUDA_ERROR_CAPTURED_EVENT,
                  "the event was recorded in a capture");
  }
  return event.marker;
}

CUresult query(Driver& driver, const Context& context, const TaskPtr& task) {
  const bool is_done = driver.scheduler.poll(task);
  check_health(context);
  return is_done ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

}  // namespace

std::shared_ptr<Stream> get_stream(Driver& driver, CUstream handle) {
  const bool is_legacy = reinterpret_cast<std::uintptr_t>(handle) <= legacy_stream;
  return is_legacy ? driver.current()->streams.front() : driver.get<Stream>(handle);
}

std::vector<TaskPtr> predecessors(Stream& stream) {
  const auto& streams = stream.context->streams;
  if (streams.empty()) {
    fail(CUDA_ERROR_CONTEXT_IS_DESTROYED, {"another thread destroyed the context"});
  }
  std::vector<TaskPtr> tasks = {stream.last()};
  if (&stream == streams.front().get()) {
    for (const auto& other : streams) {
      if (other->is_blocking && other->captured.capture) {
        spoil_capture(*other->captured.capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                      "the legacy stream would wait for a capturing stream");
      }
      if (other->is_blocking) {
        tasks.push_back(other->last());
      }
    }
  } else if (stream.is_blocking) {
    tasks.push_back(streams.front()->last());
  }
  return tasks;
}

TaskPtr submit(Driver& driver, Stream& stream, Operation operation, std::vector<TaskPtr> after) {
  if (const auto& capture = stream.captured.capture) {
    check_valid(*capture);
    capture->nodes.push_back({std::move(operation), stream.captured.nodes});
    stream.captured.nodes = {capture->nodes.size() - 1};
    return nullptr;
  }
  for (TaskPtr& task : predecessors(stream)) {
    after.push_back(std::move(task));
  }
  return enqueue(driver, stream, std::move(operation), std::move(after));
}

void synchronize(Driver& driver, Stream& stream) {
  check_not_capturing(stream);
  const bool is_legacy = &stream == stream.context->streams.front().get();
  driver.scheduler.complete(is_legacy ? submit(driver, stream, {}) : stream.last());
  check_health(*stream.context);
}

void drain(Driver& driver, Context& context) {
  std::vector<TaskPtr> tasks(context.orphans.begin(), context.orphans.end());
  for (const auto& stream : context.streams) {
    tasks.push_back(stream->last());
  }
  driver.scheduler.complete(driver.scheduler.add({}, std::move(tasks), context.error));
}

void check_safe_during_captures(Driver& driver) {
  for (const auto& capture : driver.captures) {
    const bool is_own = capture->thread == std::this_thread::get_id();
    if (capture->mode == CU_CAPTURE_GLOBAL || (is_own && capture->mode != CU_CAPTURE_RELAXED)) {
      spoil_capture(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                    "the mode of a capture in progress forbids this call");
    }
  }
}

void spoil_capture(Capture& capture, CUresult code, const char* why) {
  capture.is_invalid = true;
  fail(code, {why});
}

void end_capture(Driver& driver, const std::shared_ptr<Capture>& capture) {
  for (const auto& stream : std::exchange(capture->streams, {})) {
    stream->captured = {};
  }
  std::erase(driver.captures, capture);
}

}  // namespace emulator

using namespace emulator;

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return serve(__func__, [&](Driver& driver) {
    check_argument(stream != nullptr && flags <= CU_STREAM_NON_BLOCKING, "bad pointer or flags");
    const auto created = driver.make<Stream>();
    created->is_blocking = flags != CU_STREAM_NON_BLOCKING;
    created->context->streams.push_back(created);
    *stream = driver.publish<CUstream>(created);
  });
}

CUresult cuStreamDestroy_v2(CUstream stream) {
  return serve(__func__, [&](Driver& driver) {
    const auto doomed = driver.get<Stream>(stream);
    if (const auto capture = doomed->captured.capture;
        capture && capture->streams.front() == doomed) {
      end_capture(driver, capture);
    }
    Context& context = *doomed->context;
    driver.objects.erase(stream);
    std::erase(context.streams, doomed);
    if (doomed->is_blocking && doomed->last()) {
      // The legacy stream has yet to wait for this work, and could not find it later.
      enqueue(driver, *context.streams.front(), {},
              {context.streams.front()->last(), doomed->last()});
    }
    context.orphans.insert(context.orphans.end(), doomed->queue.begin(), doomed->queue.end());
    while (context.orphans.size() > queue_capacity) {
      const TaskPtr oldest = context.orphans.front();
      driver.scheduler.complete(oldest);
      std::erase_if(context.orphans, [](const TaskPtr& task) { return task->state == Task::done; });
    }
  });
}

CUresult cuStreamQuery(CUstream stream) {
  return serve(__func__, [&](Driver& driver) {
    const auto queried = get_stream(driver, stream);
    check_not_capturing(*queried);
    return query(driver, *queried->context, queried->last());
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return serve(__func__, [&](Driver& driver) { synchronize(driver, *get_stream(driver, stream)); });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return serve(__func__, [&](Driver& driver) {
    check_argument(flags == 0, "the flags must be 0");
    const auto waiter = get_stream(driver, stream);
    const auto awaited = driver.find<Event>(event);
    if (driver.waits_to_drop > 0) {
      --driver.waits_to_drop;
    } else if (awaited->captured.capture || (awaited->marker && waiter->captured.capture)) {
      wait_in_capture(waiter, awaited->captured);
    } else if (awaited->marker) {
      submit(driver, *waiter, {}, {awaited->marker});
    }
  });
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  return serve(__func__, [&](Driver& driver) {
    check_argument(function != nullptr, "the function is null");
    submit(driver, *get_stream(driver, stream), {[=] { function(data); }, true});
  });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return serve(__func__, [&](Driver& driver) {
    check_argument(event != nullptr && flags < 4, "bad pointer or flags");
    const auto created = driver.make<Event>();
    created->has_timing = (flags & CU_EVENT_DISABLE_TIMING) == 0;
    *event = driver.publish<CUevent>(created);
  });
}

CUresult cuEventDestroy_v2(CUevent event) {
  return serve(__func__, [&](Driver& driver) {
    driver.get<Event>(event);
    driver.objects.erase(event);
  });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return serve(__func__, [&](Driver& driver) {
    const auto recorded = driver.get<Event>(event);
    const auto queue = get_stream(driver, stream);
    recorded->captured = queue->captured;
    recorded->marker = queue->captured.capture ? nullptr : submit(driver, *queue, {});
  });
}

CUresult cuEventQuery(CUevent event) {
  return serve(__func__, [&](Driver& driver) {
    const auto queried = driver.get<Event>(event);
    check_safe_during_captures(driver);
    return query(driver, *queried->context, marker_of(*queried));
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return serve(__func__, [&](Driver& driver) {
    const auto awaited = driver.get<Event>(event);
    check_safe_during_captures(driver);
    driver.scheduler.complete(marker_of(*awaited));
    check_health(*awaited->context);
  });
}

CUresult cuEventElapsedTime_v2(float* milliseconds, CUevent start, CUevent end) {
  return serve(__func__, [&](Driver& driver) {
    const std::shared_ptr<Event> events[] = {driver.get<Event>(start), driver.get<Event>(end)};
    for (const auto& event : events) {
      if (!marker_of(*event) || !event->has_timing) {
        fail(CUDA_ERROR_INVALID_HANDLE, {"an event was never recorded, or has timing disabled"});
      }
      if (query(driver, *event->context, event->marker) != CUDA_SUCCESS) {
        return CUDA_ERROR_NOT_READY;
      }
    }
    const auto elapsed = events[1]->marker->finished - events[0]->marker->finished;
    required(milliseconds) = std::chrono::duration<float, std::milli>(elapsed).count();
    return CUDA_SUCCESS;
  });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return cuEventElapsedTime_v2(milliseconds, start, end);
}
