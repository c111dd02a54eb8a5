#include "frontend/transcript.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "frontend/calls/stack_room.hpp"
#include "frontend/recorder.hpp"

namespace kiln::detail {
namespace {

/// Numbers the runs that follow a transcript. It starts above the number of any recording.
std::atomic<u64> runs_followed = u64{1} << 63;

/// A body that goes on for this many calls after a mismatch is stopped: it may never end.
constexpr size_t most_calls_after_mismatch = 1'000'000;

}  // namespace

u64 CallHash::import_number(const Handle& handle) const {
  const auto found = std::ranges::find_if(*imports, [&](const Handle& known) {
    return known.entry == handle.entry && known.recording == handle.recording;
  });
  const u64 number = found - imports->begin();
  if (number == imports->size()) {
    imports->push_back(handle);
  }
  return number;
}

void Transcriber::make_own(Handle& handle) {
  handle = handle.recording != 0 ? Recorder::active()->own(handle) : handle;
}

void Transcriber::give_up(const Mismatch& mismatch) {
  followed_ = nullptr;
  mismatch_ = mismatch;
  throw MissingResult();  // NOLINT(bugprone-std-exception-baseclass): a body must not catch it.
}

Transcriber::Transcriber(Transcript* written)
    : outer_(std::exchange(current, written != nullptr ? this : nullptr)), written_(written) {}

Transcriber::Transcriber(const Specialization& variant, const Transcript& first, Find find)
    : outer_(std::exchange(current, this)),
      variant_(&variant),
      followed_(&first),
      find_(std::move(find)) {
  hash_.own_recording = runs_followed.fetch_add(1, std::memory_order_relaxed);
}

Transcriber::~Transcriber() {
  current = outer_;
}

const Specialization* Transcriber::followed_variant() {
  return current != nullptr ? current->variant_ : nullptr;
}

bool Transcriber::step_slow_path() {
  if (written_ != nullptr) {
    written_->hashes.push_back(hash_.value());
    return false;
  }
  if (followed_ != nullptr) {
    followed_ = find_(calls_, hash_.value());
    mismatch_ = followed_ == nullptr ? std::optional(hash_.last) : std::nullopt;
    calls_ = followed_ == nullptr ? 0 : calls_;
  }
  if ((++calls_ == most_calls_after_mismatch || is_stack_nearly_full()) && followed_ == nullptr) {
    throw MissingResult();  // NOLINT(bugprone-std-exception-baseclass): a body must not catch it.
  }
  return followed_ != nullptr;
}

std::optional<Mismatch> Transcriber::finish() {
  if (!mismatch_) {
    hash_.last.number.reset();
    hash_.add(~u64{1});
    step();
  }
  return mismatch_;
}

}  // namespace kiln::detail
