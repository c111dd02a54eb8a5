#pragma once

// The device functions of the kernel being recorded.

#include <deque>

#include "frontend/transcript.hpp"
#include "ir/function.hpp"

namespace kiln::detail {

struct RecordedFunction {
  struct Result {
    ir::Type type;
    std::optional<Scalar> promoted_from;
  };

  /// Its position among the kernel's functions.
  size_t number = 0;
  ir::Function code;
  std::shared_ptr<const Transcript> transcript;
  Markers markers;
  /// Its arguments, as positions among the transcript's imports, and their signature.
  std::vector<size_t> imports;
  std::vector<u64> signature;
  /// The positions that it reads. The caller computes them, as further arguments.
  std::vector<std::pair<ir::Op, ir::Attribute>> positions;
  std::vector<Result> results;
  /// The arguments that are variables which it assigns. Their new values are further results.
  std::vector<size_t> assigned;
};

struct RecordedFunctions {
  /// What is known of one lambda.
  struct Source {
    /// The one that was used last comes first.
    std::vector<const RecordedFunction*> recordings;
    /// How often it could not be made a function.
    unsigned failures = 0;
  };

  /// Gives the kernel the functions that it reaches.
  void move_into(ir::Function& kernel);

  std::deque<RecordedFunction> all;
  std::map<decltype(FunctionCall::run), Source> sources;
  /// The names of the functions whose bodies are running.
  std::vector<std::string_view> running;
};

}  // namespace kiln::detail
