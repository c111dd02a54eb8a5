#include "ir/interpreter/speculation.hpp"

#include <algorithm>

namespace kiln::ir::interpreter {

void Speculation::clear() {
  history_.clear();
  overlay_.clear();
  writes_.clear();
  atomics_.clear();
}

Speculation::OwnBytes Speculation::find_in_overlay(const std::byte* place, u64 bytes) {
  const auto address = reinterpret_cast<u64>(place);
  const u64 offset = address % page_bytes;
  if (offset + bytes > page_bytes) {
    // Only a misaligned number lies in two pages.
    const u64 half = bytes / 2;
    const OwnBytes low = find_in_overlay(place, half);
    const OwnBytes high = find_in_overlay(place + half, half);
    return {low.bits | high.bits << (8 * half), low.written | high.written << (8 * half)};
  }
  const OverlayPage* page = overlay_.find(address / page_bytes);
  return page != nullptr ? OwnBytes{read_bits(&page->data[offset], bytes),
                                    read_bits(&page->written[offset], bytes)}
                         : OwnBytes();
}

void Speculation::add_to_overlay(const std::byte* place, u64 bits, u64 bytes) {
  const auto address = reinterpret_cast<u64>(place);
  const u64 offset = address % page_bytes;
  if (offset + bytes > page_bytes) {
    const u64 half = bytes / 2;
    add_to_overlay(place, bits, half);
    add_to_overlay(place + half, bits >> (8 * half), half);
    return;
  }
  OverlayPage& page = overlay_.find_or_make(address / page_bytes);
  write_bits(&page.data[offset], &page.written[offset], bits, bytes);
}

u64 Speculation::load(const Place& from, u64 bytes) {
  const OwnBytes own = find_in_overlay(from.data, bytes);
  return own.bits | (read_bits(from.data, bytes) & ~(own.written * 0xff));
}

void Speculation::store(const Place& to, u64 bits, u64 bytes) {
  add_to_overlay(to.data, bits, bytes);
  writes_.push_back({.data = to.data, .written = to.written, .bits = bits, .bytes = u8(bytes)});
}

void Speculation::defer_update(const Place& to, Meaning join, Scalar type, u64 operand) {
  // The cluster may read the total later. That read conflicts if an earlier cluster has added to
  // it.
  const u64 bytes = size_of({type});
  add_to_overlay(to.data, join({type, type, load(to, bytes), operand}), bytes);
  writes_.push_back({to.data, to.written, operand, join, type, u8(bytes)});
}

bool Speculation::is_written(const Place& place, u64 bytes) {
  for (u64 i = 0; i < bytes; ++i) {
    if (place.written[i] == 0 && find_in_overlay(place.data + i, 1).written == 0) {
      return false;
    }
  }
  return true;
}

void Speculation::note_atomic(const Place& place, u64 bytes, bool wrote) {
  atomics_.push_back({reinterpret_cast<u64>(place.data), u8(bytes), wrote});
}

bool Speculation::conflicts_with(History& earlier) const {
  return earlier.may_race_with(history_) ||
         std::ranges::any_of(atomics_, [&](const Atomic& atomic) {
           return earlier.has_conflict(atomic.address, atomic.bytes, atomic.wrote);
         });
}

void Speculation::commit(History& earlier) {
  for (const auto& [data, written, bits, join, type, bytes] : writes_) {
    const u64 next = join != nullptr ? join({type, type, read_bits(data, bytes), bits}) : bits;
    write_bits(data, written, next, bytes);
  }
  earlier.append(history_);
}

}  // namespace kiln::ir::interpreter
