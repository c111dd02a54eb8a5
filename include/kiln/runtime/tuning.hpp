#pragma once

// Choosing among several ways to do the same work, by timing them. See docs/tuning.md.

#include <functional>
#include <optional>
#include <string>

#include "kiln/core/error.hpp"
#include "kiln/runtime/stream.hpp"
#include "kiln/runtime/tensor.hpp"

namespace kiln {

/// The options of a Tuning.
struct TuningOptions {
  /// False keeps this thread from tuning, whatever KILN_TUNE says.
  bool is_on = true;
  /// No trial of a key starts after this long. Unset, it is KILN_TUNE_SECONDS.
  std::optional<f64> seconds;
  /// Gives the time in seconds, in place of the host's clock.
  std::function<f64()> clock;
};

/// While it lives, this thread tunes each key that has no choice yet. KILN_TUNE=1 does the same for
/// all threads. Otherwise nothing tunes, but choices that are stored still apply.
class Tuning {
 public:
  /// Its options hold until it is destroyed, and then those of the enclosing Tuning hold again.
  explicit Tuning(TuningOptions options = {});
  Tuning(const Tuning&) = delete;
  Tuning& operator=(const Tuning&) = delete;
  ~Tuning();

 private:
  TuningOptions options_;
  const TuningOptions* outer_;
};

/// One way to do a Tuner's work.
struct Candidate {
  /// The name under which a choice of it is stored.
  std::string name;
  /// Whether it gives the default's bits for every input. The reproducible mode takes no other.
  bool same_bits = false;
};

/// All the memory that the work touches, apart from what it allocates. They may overlap.
struct TunedTensors {
  /// What the work only reads.
  std::vector<AnyTensor> in;
  /// What it only writes.
  std::vector<AnyTensor> out;
  /// What it reads and writes.
  std::vector<AnyTensor> in_out;
};

/// What to queue. In a trial the stream is the tuner's own, and the tensors are scratch copies with
/// the same layout, alignment and overlaps.
struct Attempt {
  /// The candidate's index in the tuner's list.
  std::size_t candidate;
  /// The stream to queue on.
  const Stream& stream;
  /// The tensors to work on.
  const TunedTensors& tensors;
};

/// Some work and its candidates, of which the first is the default. Any thread may use it.
class Tuner {
  using Where = std::source_location;

 public:
  /// A float may differ from the default's by `tolerance` times the sum of its magnitude and its
  /// tensor's mean magnitude. Unset, that is chosen by the type.
  Tuner(std::string name, std::vector<Candidate> candidates, std::optional<f64> tolerance = {},
        Where where = Where::current());

  /// Does the work once on these tensors, with the candidate that is chosen for their key. The key
  /// is their types, rounded shapes and dense axes, and `facts`. If there is no choice, or the
  /// chosen candidate refuses, it runs the default, and returns any refusal of that.
  ///
  /// `work(const Attempt&)` queues that candidate, or else queues nothing and returns a Refusal.
  template <class Work>
  [[nodiscard]] std::optional<Refusal> launch(const Stream& stream, const TunedTensors& tensors,
                                              const Work& work, std::string_view facts = {}) const {
    return choose_and_launch(stream, tensors, std::cref(work), facts);
  }

 private:
  std::optional<Refusal> choose_and_launch(
      const Stream& stream, const TunedTensors& tensors,
      const std::function<std::optional<Refusal>(const Attempt&)>& work,
      std::string_view facts) const;

  /// The name, with a digest of the candidates.
  std::string identity_;
  std::vector<Candidate> candidates_;
  std::optional<f64> tolerance_;
};

/// Every stored choice, of all devices, as text.
std::string export_tuning();
/// Stores the choices of such a text over any for the same keys, and counts them. Throws UsageError
/// if they cannot be stored, or if the text is malformed or of a newer version: then it takes none.
std::size_t import_tuning(std::string_view text);

}  // namespace kiln
