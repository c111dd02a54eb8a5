#include "runtime/memory/transfers.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/diagnostics/trace.hpp"
#include "kiln/core/error.hpp"
#include "runtime/device_state.hpp"

namespace kiln::detail {
namespace {

/// A long transfer is staged in pieces, so that the host's copying overlaps with the device's.
constexpr u64 piece_bytes = u64{8} << 20;

bool host_reaches(const BufferRange& range) {
  return range.memory->allocation().host != nullptr;
}

/// If no work is queued on the bytes, makes them clean for the host to overwrite.
bool claim_for_host(const BufferRange& range) {
  const Use wanted = RangeAccess{range, true}.at({});
  const Lock lock = range.memory->device().lock();
  const bool is_idle = std::ranges::none_of(range.memory->uses(), [&](const Use& use) {
    return use.conflicts_with(wanted) && !use.point.stream->poll(use.point.tick);
  });
  if (is_idle) {
    range.memory->taints().clean(range.held_bytes());
  }
  return is_idle;
}

/// Keeps in `faults` only those that this thread's read must throw, and makes the bytes clean of
/// them. `memory` is null if no buffer has the bytes any more.
void acknowledge_taints(Faults& faults, const Memory* memory, const HeldBytes& bytes) {
  std::erase_if(faults, [](const auto& fault) { return fault->was_caught_at_own_wait(); });
  for (const auto& fault : faults) {
    fault->note(Caught::at_tainted_read);
    if (memory != nullptr) {
      memory->taints().clean(bytes, fault.get());
    }
  }
}

/// The fewest bytes that give the element when they are repeated.
std::span<const std::byte> shortest_pattern(std::span<const std::byte> element) {
  const size_t half = element.size() / 2;
  return element.size() % 2 == 0 && std::ranges::equal(element.first(half), element.last(half))
             ? shortest_pattern(element.first(half))
             : element;
}

/// For a pattern that no driver fills with: writes a short run of it, and doubles that.
void fill_by_doubling(StreamState& stream, const BufferRange& to,
                      std::span<const std::byte> pattern) {
  std::vector<std::byte> run(
      std::min<u64>(to.bytes, (16384 / pattern.size() + 1) * pattern.size()));
  for (size_t i = 0; i < run.size(); i += pattern.size()) {
    std::ranges::copy(pattern, &run[i]);
  }
  write(stream, to.part(0, run.size()), run.data());
  for (u64 done = run.size(); done < to.bytes; done *= 2) {
    const u64 bytes = std::min(done, to.bytes - done);
    copy(stream, to.part(done, bytes), to.part(0, bytes));
  }
}

/// Calls `take(download, offset, bytes)` for each piece of the range, while the next one is on its
/// way.
void download_in_pieces(StreamState& stream, const BufferRange& from, const auto& take) {
  const auto bytes_at = [&](u64 offset) { return std::min(piece_bytes, from.bytes - offset); };
  const auto start = [&](u64 offset) {
    return std::make_unique<DownloadState>(stream, from.part(offset, bytes_at(offset)),
                                           host_reaches(from), &from);
  };
  auto next = start(0);
  for (u64 done = 0; next; done += piece_bytes) {
    const auto current = std::move(next);
    next = done + piece_bytes < from.bytes ? start(done + piece_bytes) : nullptr;
    take(*current, done, bytes_at(done));
  }
}

}  // namespace

void write(StreamState& stream, const BufferRange& to, const std::byte* from) {
  if (to.bytes > 0 && host_reaches(to) && !stream.is_recording() && claim_for_host(to)) {
    const HostSpan span("upload", "directly");
    std::memmove(to.region().host(), from, to.bytes);
    return;
  }
  for (u64 done = 0; done < to.bytes; done += piece_bytes) {
    const u64 bytes = std::min(piece_bytes, to.bytes - done);
    const auto staging = std::make_shared<Memory>(stream, Space::staging, bytes);
    std::memcpy(staging->allocation().host, from + done, bytes);
    copy(stream, to.part(done, bytes), {staging.get(), 0, bytes});
  }
}

void read(StreamState& stream, const BufferRange& from, std::byte* to) {
  if (host_reaches(from) || from.bytes <= piece_bytes) {
    DownloadState(stream, from, host_reaches(from)).finish(to);
    return;
  }
  download_in_pieces(stream, from,
                     [&](DownloadState& piece, u64 offset, u64) { piece.finish(to + offset); });
}

void throw_if_tainted(const BufferRange& range) {
  const Lock lock = range.memory->device().lock();
  Faults faults = range.memory->taints().faults_of(range.held_bytes());
  acknowledge_taints(faults, range.memory, range.held_bytes());
  if (!faults.empty()) {
    throw UsageError(faults.front()->message());
  }
}

void copy(StreamState& stream, const BufferRange& to, const BufferRange& from) {
  if (to.bytes > 0) {
    const std::array<RangeAccess, 2> accesses = {{{from, false}, {to, true}}};
    stream.submit({command::Copy{to.region(), from.region()}, accesses});
  }
}

void copy_between_devices(StreamState& writer, const BufferRange& to, StreamState& reader,
                          const BufferRange& from) {
  if (to.bytes == 0) {
    return;
  }
  // The first piece waits for the work on all of them, so a fault is thrown before any is written.
  const RangeAccess whole{from, false};
  reader.submit({.accesses = {&whole, 1}});
  std::optional<u64> last_write;
  download_in_pieces(reader, from, [&](DownloadState& piece, u64 offset, u64 bytes) {
    const auto staging = std::make_shared<Memory>(writer, Space::staging, bytes);
    piece.finish(staging->allocation().host);
    copy(writer, to.part(offset, bytes), {staging.get(), 0, bytes});
    // Otherwise the pieces would pile up in the host's memory behind a busy writer.
    Lock lock = writer.device().lock();
    if (const auto earlier = std::exchange(last_write, writer.tail().tick)) {
      writer.finish(lock, *earlier);
    }
  });
}

void fill(StreamState& stream, const BufferRange& to, std::span<const std::byte> element) {
  if (to.bytes == 0) {
    return;
  }
  const std::span<const std::byte> pattern = shortest_pattern(element);
  if (sizeof(u32) % pattern.size() != 0 || to.address() % pattern.size() != 0) {
    fill_by_doubling(stream, to, pattern);
    return;
  }
  command::Fill command{to.region(), 0, u32(pattern.size())};
  std::memcpy(&command.pattern, pattern.data(), pattern.size());
  const RangeAccess access{to, true};
  stream.submit({command, {&access, 1}});
}

DownloadState::DownloadState(StreamState& stream, const BufferRange& from, bool in_place,
                             const BufferRange* whole)
    : device_(stream.device()), source_(from) {
  std::array<RangeAccess, 2> accesses = {{{from, false}}};
  Work work{.awaited = true, .readback = readback_};
  if (from.bytes > 0) {
    origin_ = from.memory->weak_from_this();
    readback_->source = (whole != nullptr ? *whole : from).held_bytes();
  }
  if (from.bytes > 0 && in_place) {
    work.accesses = std::span(accesses).first(1);
  } else if (from.bytes > 0) {
    source_ = {&staging_.emplace(stream, Space::staging, from.bytes), 0, from.bytes};
    accesses[1] = {source_, true};
    work.accesses = accesses;
    work.command = command::Copy{source_.region(), from.region()};
  }
  Lock lock = device_.lock();
  readback_->point = stream.queue(lock, std::move(work));
  device_.faults().watch(*readback_);
}

DownloadState::~DownloadState() {
  const Lock lock = device_.lock();
  device_.faults().unwatch(*readback_);
}

void DownloadState::finish(std::byte* to) {
  // Declared before the lock, since destroying a Memory takes the lock too.
  const std::shared_ptr<Memory> origin = origin_.lock();
  Lock lock = device_.lock();
  auto& [point, fault, bytes, taints] = *readback_;
  point.stream->finish(lock, point.tick);
  device_.finish_releases_if_idle(lock);
  acknowledge_taints(taints, origin.get(), bytes);
  const auto unreported =
      device_.faults().take(point, taints.empty() ? Caught::by_chance : Caught::at_tainted_read);
  if (fault.empty() && !taints.empty()) {
    fault = taints.front()->message();
  }
  if (!fault.empty()) {
    throw UsageError(unreported.value_or(fault));
  }
  lock.unlock();
  if (source_.bytes > 0) {
    const HostSpan span("download", "to the caller");
    std::memmove(to, source_.region().host(), source_.bytes);
  }
}

}  // namespace kiln::detail
