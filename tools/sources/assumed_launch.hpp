#pragma once

// For `dump` and `build`, flags say what a launch would have told the recording.

#include "sources/source.hpp"

namespace kiln::cli {

/// Throws unless --align makes sense.
void check_alignment(const FactOptions& options);

class AssumedLaunch {
 public:
  /// A note says what was assumed for want of a flag.
  AssumedLaunch(const Source& source, const detail::KernelState& kernel, const KernelChoice& choice,
                const FactOptions& options, const Target& target);
  AssumedLaunch(const AssumedLaunch&) = delete;
  AssumedLaunch& operator=(const AssumedLaunch&) = delete;
  ~AssumedLaunch() = default;

  /// The result points into this object, and to the target.
  const detail::Specialization& variant() const { return variant_; }

  /// Takes the rows of each tensor to be aligned. Only blocks on a GPU gain by that, so it says
  /// whether the variant has changed.
  bool assume_aligned_rows();
  /// Gives up all that only makes the code faster: alignment, unit strides, `small` and `distinct`.
  void assume_least();

 private:
  detail::ArgumentFacts assume(size_t i, const FactOptions& options);
  u64 constant(size_t i, Scalar type) const;

  const detail::KernelState& kernel_;
  detail::Specialization variant_;
  std::map<size_t, std::string> constants_;
  std::vector<detail::ArgumentFacts> facts_;
  std::vector<std::shared_ptr<const void>> objects_;
};

}  // namespace kiln::cli
