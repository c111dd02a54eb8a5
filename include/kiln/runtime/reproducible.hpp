#pragma once

namespace kiln {

/// Whether this thread is in the reproducible mode. A row's result from the library then depends
/// neither on what else is in its batch, nor on tuning. KILN_REPRODUCIBLE=1 makes it the default.
bool is_reproducible();

/// Sets the mode for this thread while it lives.
class Reproducible {
 public:
  /// With false it turns the mode off.
  explicit Reproducible(bool is_on = true);
  Reproducible(const Reproducible&) = delete;
  Reproducible& operator=(const Reproducible&) = delete;
  ~Reproducible();

 private:
  bool was_on_;
};

}  // namespace kiln
