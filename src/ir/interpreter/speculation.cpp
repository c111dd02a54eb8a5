#include "ir/interpreter/speculation.hpp"

#include <algorithm>

namespace kiln::ir::interpreter {

void Speculation::clear() {
  history_.clear();
  overlay_.clear();
  writes_.clear();
  atomics_.clear();
}

const std::byte* Speculation::find_in_overlay(const std::byte* place) {
  const auto address = reinterpret_cast<u64>(place);
  const OverlayPage* page = overlay_.find(address / page_bytes);
  const u64 offset = address % page_bytes;
  return page != nullptr && page->is_present[offset] ? &page->data[offset] : nullptr;
}

void Speculation::add_to_overlay(const std::byte* place, u64 bits, u64 bytes) {
  for (u64 i = 0; i < bytes; ++i) {
    const auto address = reinterpret_cast<u64>(place + i);
    OverlayPage& page = overlay_.find_or_make(address / page_bytes);
    page.data[address % page_bytes] = std::byte(bits >> (8 * i));
    page.is_present[address % page_bytes] = true;
  }
}

u64 Speculation::load(const Place& from, u64 bytes) {
  u64 bits = 0;
  for (u64 i = 0; i < bytes; ++i) {
    const std::byte* own = find_in_overlay(from.data + i);
    bits |= u64(own != nullptr ? *own : from.data[i]) << (8 * i);
  }
  return bits;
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
    if (place.written[i] == 0 && find_in_overlay(place.data + i) == nullptr) {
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
