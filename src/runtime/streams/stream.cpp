// The public face of streams: checks a call's arguments, and passes it on.

#include "kiln/runtime/stream.hpp"

#include "core/format.hpp"
#include "core/scalar.hpp"
#include "runtime/device_state.hpp"
#include "runtime/memory/transfers.hpp"
#include "runtime/streams/sequence.hpp"

namespace kiln {

struct detail::EventState {
  DeviceState& device() const { return point.stream->device(); }

  Point point;
  std::shared_ptr<Timer> timer;
};

namespace {

using detail::BufferAccess;
using detail::BufferRange;
using detail::Lock;

BufferRange target_on(const detail::StreamState& stream, std::string_view call,
                      const AnyBuffer& buffer, const std::source_location& where) {
  stream.forbid_beside_recording(call, where);
  BufferAccess::check_writable(buffer, where);
  return BufferAccess::range_on(stream.device(), buffer, where);
}

/// The stream that works on a side of a copy: the copy's own, unless the bytes are on another
/// device.
detail::StreamState& stream_for(const BufferRange& side, detail::StreamState& own) {
  return side.memory == nullptr || &side.memory->device() == &own.device()
             ? own
             : side.memory->device().default_stream();
}

}  // namespace

void detail::finish_download(DownloadState& download, std::span<std::byte> destination) {
  download.finish(destination.data());
}

bool Event::done() const {
  const Lock lock = state_->device().lock();
  return state_->point.stream->poll(state_->point.tick);
}

void Event::wait() const {
  Lock lock = state_->device().lock();
  state_->point.stream->wait(lock, state_->point.tick);
}

double Event::seconds_since(const Event& start, std::source_location where) const {
  state_->device().check_owns(start.state_->device(), "event", where);
  wait();
  start.wait();
  return state_->timer->seconds_since(*start.state_->timer);
}

Device Stream::device() const {
  return detail::DeviceAccess::wrap(state_->device());
}

AnyBuffer Stream::empty(ElementType type, Index size, std::source_location where) const {
  const Wide bytes = Wide(size) * size_of(type);
  if (size < 0 || !is_line_width(type.width) || bytes > max_buffer_bytes) {
    fail_at(location_of(where),
            format("a buffer cannot have {} elements of {}.", size, to_string(type)));
  }
  return BufferAccess::wrap(
      std::make_shared<detail::Memory>(*state_, detail::Space::device, u64(bytes)), type, size);
}

void Stream::write_bytes(const AnyBuffer& to, std::span<const std::byte> bytes, Where where) const {
  target_on(*state_, "write", to, where);
  detail::write(*state_, BufferAccess::whole_range(to, bytes.size(), where), bytes.data());
}

std::shared_ptr<detail::DownloadState> Stream::start_download(const AnyBuffer& from,
                                                              Where where) const {
  state_->forbid_while_recording("download", where);
  return std::make_shared<detail::DownloadState>(
      *state_, BufferAccess::range_on(state_->device(), from, where));
}

void Stream::copy(const AnyBuffer& to, const AnyBuffer& from, std::source_location where) const {
  state_->forbid_beside_recording("copy", where);
  BufferAccess::check_writable(to, where);
  const BufferRange target = BufferAccess::range(to);
  const BufferRange source = BufferAccess::range(from);
  detail::StreamState& writer = stream_for(target, *state_);
  detail::StreamState& reader = stream_for(source, *state_);
  if (&writer != state_.get() && &reader != state_.get()) {
    fail_at(location_of(where),
            format("a copy from '{}' to '{}' cannot be queued on a stream of '{}'. Use a stream of "
                   "either buffer's device.",
                   reader.device().name(), writer.device().name(), state_->device().name()));
  }
  if (to.element_type() != from.element_type() || to.size() != from.size()) {
    fail_at(location_of(where),
            format("cannot copy {} elements of {} to {} of {}.", from.size(),
                   to_string(from.element_type()), to.size(), to_string(to.element_type())));
  }
  if (&writer != &reader) {
    state_->forbid_while_recording("a copy between devices", where);
    detail::copy_between_devices(writer, target, reader, source);
    return;
  }
  if (target.overlaps(source)) {
    fail_at(location_of(where), "the two sides of a copy overlap. Go through another buffer.");
  }
  detail::copy(*state_, target, source);
}

void Stream::fill_bytes(const AnyBuffer& to, std::span<const std::byte> element,
                        Where where) const {
  detail::fill(*state_, target_on(*state_, "fill", to, where), element);
}

Event Stream::mark(std::source_location where) const {
  state_->forbid_while_recording("mark", where);
  const auto event = std::make_shared<detail::EventState>();
  event->timer = state_->device().driver().new_timer();
  Lock lock = state_->device().lock();
  event->point = state_->queue(lock, {.command = detail::command::Stamp{event->timer.get()},
                                      .held = event->timer,
                                      .awaited = true});
  return Event(event);
}

void Stream::wait_for(const Event& event, std::source_location where) const {
  state_->forbid_while_recording("wait_for", where);
  state_->device().check_owns(event.state_->device(), "event", where);
  Lock lock = state_->device().lock();
  state_->queue_wait(lock, event.state_->point);
}

void Stream::wait(std::source_location where) const {
  if (state_->is_recording()) {
    state_->forbid_while_recording("wait", where);
  }
  Lock lock = state_->device().lock();
  state_->wait(lock, state_->tail().tick);
  state_->device().dropped_wraps().release_finished(std::move(lock));
}

Sequence Stream::record_call(void (*call)(void*), void* body, Where where) const {
  if (detail::SequenceRecorder::is_active()) {
    fail_at(location_of(where), "this thread is recording a sequence already.");
  }
  detail::SequenceRecorder recorder(*state_);
  call(body);
  return Sequence(recorder.finish());
}

void Stream::replay(const Sequence& sequence, std::source_location where) const {
  state_->forbid_while_recording("replay", where);
  state_->device().check_owns(*sequence.state_->device, "sequence", where);
  sequence.state_->replay(*state_);
}

}  // namespace kiln
