#pragma once

// What a cluster does to global memory while it runs ahead of its turn.
//
// Global memory stays as it is meanwhile: the cluster sees it through a private overlay of its own
// writes, and records its accesses in a private race history. If those conflict with no earlier
// cluster's, it has read just what it would have read in its turn, and can be committed.

#include <cstring>

#include "ir/folding/evaluate.hpp"
#include "ir/interpreter/races.hpp"

namespace kiln::ir::interpreter {

/// An address in any space.
struct Place {
  Place operator+(u64 bytes) const { return {data + bytes, written + bytes, is_buffered}; }

  std::byte* data = nullptr;
  /// For each byte from `data` on, whether anything has written it.
  u8* written = nullptr;
  /// Whether accesses must go through a Speculation.
  bool is_buffered = false;
};

class Speculation {
 public:
  explicit Speculation(u64 grain) : history_(grain, false) {}

  /// Forgets the last cluster.
  void clear();

  History& history() { return history_; }

  // These take a number of at most 8 bytes, in the low bytes of a word.
  u64 load(const Place& from, u64 bytes);
  void store(const Place& to, u64 bits, u64 bytes);
  /// An atomic update whose result is unused. The commit applies it to the value that is there by
  /// then, so it conflicts with no other atomic, and floats are added in their serial order.
  void defer_update(const Place& to, Meaning join, Scalar type, u64 operand);

  /// Whether each byte has been written, before the batch or by this cluster.
  bool is_written(const Place& place, u64 bytes);
  /// Notes any other atomic. It conflicts with earlier clusters as a plain access would.
  void note_atomic(const Place& place, u64 bytes, bool wrote);

  /// Whether the cluster may race with, or depend on, the accesses of the clusters before it.
  bool conflicts_with(History& earlier) const;
  /// Writes to global memory, and moves the accesses into `earlier`. There must be no conflict.
  void commit(History& earlier);

 private:
  static constexpr u64 page_bytes = 256;

  struct OverlayPage {
    std::array<std::byte, page_bytes> data;
    /// 1 for each byte that the cluster has written. The others are 0, here and in `data`.
    std::array<u8, page_bytes> written;
  };

  struct Write {
    std::byte* data;
    u8* written;
    u64 bits;
    /// Null for a store.
    Meaning join;
    Scalar type;
    u8 bytes;
  };

  struct Atomic {
    u64 address;
    u8 bytes;
    bool wrote;
  };

  /// The cluster's own bytes of a number, and a 1 in each byte of `written` for which it has one.
  struct OwnBytes {
    u64 bits = 0;
    u64 written = 0;
  };

  OwnBytes find_in_overlay(const std::byte* place, u64 bytes);
  void add_to_overlay(const std::byte* place, u64 bits, u64 bytes);

  History history_;
  PageTable<OverlayPage> overlay_;
  /// In program order.
  std::vector<Write> writes_;
  std::vector<Atomic> atomics_;
};

/// The number of 1, 2, 4 or 8 bytes at an address, extended with zeros.
inline u64 read_bits(const void* from, u64 bytes) {
  const auto read = [from](auto number) {
    std::memcpy(&number, from, sizeof number);
    return u64{number};
  };
  return bytes == 4   ? read(u32{})
         : bytes == 8 ? read(u64{})
         : bytes == 2 ? read(u16{})
                      : read(u8{});
}

/// Stores the low 1, 2, 4 or 8 bytes of `bits`, and marks them as written.
inline void write_bits(std::byte* to, u8* written, u64 bits, u64 bytes) {
  const auto write = [&](auto number) {
    std::memcpy(to, &number, sizeof number);
    std::memset(written, 1, sizeof number);
  };
  bytes == 4   ? write(u32(bits))
  : bytes == 8 ? write(bits)
  : bytes == 2 ? write(u16(bits))
               : write(u8(bits));
}

}  // namespace kiln::ir::interpreter
