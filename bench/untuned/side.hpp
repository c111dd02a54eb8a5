#pragma once

#include "cases.hpp"
#include "simt/side.hpp"

namespace bench::untuned {

/// A side whose buffers can be refilled, since some kernels change their own inputs.
class Side : public bench::Side {
 public:
  /// Fills the buffer that is this argument, and waits.
  virtual void write(std::size_t position, std::span<const std::byte> source) = 0;
};

/// The bytes of a case's `out` and `inout` buffers, one after another.
using Results = std::vector<std::byte>;

/// Runs a fresh side once.
Results run_once(Side& side, const Work& work);

/// Throws, naming the first wrong element, unless the results are within the work's tolerance.
void check_results(const Work& work, const Results& found, const Results& reference);

}  // namespace bench::untuned
