// Records calls of device functions.
//
// A call first runs the body against the transcripts of its earlier recordings, and if none
// matches, records it. Where that fails, the body is recorded in its caller, as any helper is. So a
// function can do all that a helper can, and a mistake in it gets the usual message.

#include "core/diagnostics/log.hpp"
#include "core/format.hpp"
#include "frontend/calls/arguments.hpp"
#include "frontend/calls/recorded_functions.hpp"
#include "ir/calls/calls.hpp"
#include "ir/rewrite.hpp"
#include "kiln/core/error.hpp"

namespace kiln::detail {
namespace {

using ir::Op;
using ir::Value;

constexpr size_t deepest_call = 100;
/// Without a limit, nested functions that all fail would be tried exponentially often.
constexpr unsigned most_failures = 8;

/// A mistake that inlining would hide, or only repeat.
struct MisusedFunction : UsageError {
  using UsageError::UsageError;
};

/// What one run of a function's body has shown.
struct Run {
  std::vector<Handle> imports;
  u64 hash = 0;
  std::optional<Mismatch> mismatch;
};

/// Runs the body without recording it.
Run follow(const FunctionCall& call, const Specialization& variant, const Transcript& first,
           Transcriber::Find find = {}) {
  Run run;
  Transcriber transcriber(
      variant, first,
      find ? std::move(find) : [](size_t, u64) { return static_cast<const Transcript*>(nullptr); });
  transcriber.start_function(run.imports);
  try {
    for (const Handle& result : call.run(call.closure)) {
      transcriber.note(result);
    }
  } catch (const Transcriber::MissingResult&) {  // NOLINT(bugprone-empty-catch): see `finish`.
  }
  run.mismatch = transcriber.finish();
  run.hash = transcriber.hash();
  return run;
}

/// Replaces each position that the function reads with a parameter.
void pass_positions(RecordedFunction& made) {
  ir::Function& code = made.code;
  const size_t first = code.params.size();
  ir::rewrite(code, [&](ir::Builder&, const ir::Inst& inst) -> ir::Edit {
    if (!ir::is_of(inst.op, ir::Family::unit_position, ir::Family::grid_position)) {
      return {};
    }
    const std::pair position(inst.op, inst.attribute);
    const size_t number = std::ranges::find(made.positions, position) - made.positions.begin();
    if (number == made.positions.size()) {
      made.positions.push_back(position);
      code.params.push_back({code.add_parameter_value(Scalar::i64), u32(code.params.size() + 1)});
    }
    return code.params[first + number].value;
  });
}

/// Finds or makes the function for one call, and records that call.
class Linker {
 public:
  Linker(Recorder& caller, const FunctionCall& call)
      : caller_(caller),
        call_(call),
        known_(caller.functions()),
        source_(known_.sources[call.run]) {
    if (known_.running.size() == deepest_call) {
      const bool recurs = std::ranges::count(known_.running, call.name) != 0;
      throw MisusedFunction(message_at(
          caller.location(),
          recurs
              ? format("function '{}' calls itself, and a device has no recursion. Use while_ with "
                       "a stack in a local array, or end it on a host number within {} calls.",
                       call.name, deepest_call)
              : format("calls are nested more than {} deep, in function '{}'.", deepest_call,
                       call.name)));
    }
    known_.running.push_back(call.name);
  }
  Linker(const Linker&) = delete;
  Linker& operator=(const Linker&) = delete;
  ~Linker() { known_.running.pop_back(); }

  /// Null if the body must be recorded in the caller.
  const RecordedFunction* link() {
    // The passes of blocks see through no call.
    if (caller_.variant().is_of_blocks() || caller_.blocks().back().element_function != 0) {
      return nullptr;
    }
    const Transcriber suspended(nullptr);
    try {
      const RecordedFunction* found = source_.recordings.empty() ? nullptr : find_by_following();
      return found != nullptr || source_.failures >= most_failures ? found : record();
    } catch (const MisusedFunction&) {
      throw;
    } catch (const UsageError& reason) {
      if (source_.failures++ == 0) {
        write_log(LogLevel::info, format("a device function is inlined. {}", reason.what()));
      }
      return nullptr;
    }
  }

  const Run& run() const { return run_; }

  std::vector<Handle> add_call(const RecordedFunction& function) {
    ir::Builder builder = Recorder::at(call_.where).builder();
    ir::Values operands = operands_;
    for (Value& operand : operands) {
      operand = caller_.function().defined_by(operand, Op::local) != nullptr ? builder.get(operand)
                                                                             : operand;
    }
    for (const auto& [op, attribute] : function.positions) {
      operands.push_back(builder.make(op, {}, attribute));
    }
    operands.push_back(builder.boolean(true));
    ir::Inst& inst = builder.add(Op::call, operands, {}, ir::Number{function.number});
    std::vector<Handle> results;
    for (const auto& [type, promoted_from] : function.results) {
      Recorder::Entry result{inst.results.add(type)};
      result.promoted_from = promoted_from;
      results.push_back(caller_.remember(std::move(result)));
    }
    for (const size_t variable : function.assigned) {
      builder.set(operands_[variable], inst.results.add(builder.type(operands[variable])));
    }
    if (!function.code.target.empty()) {
      caller_.function().target = function.code.target;
    }
    return results;
  }

 private:
  const RecordedFunction* find_by_following() {
    const auto find = [&](size_t call, u64 hash) -> const Transcript* {
      const auto found =
          std::ranges::find_if(source_.recordings, [&](const RecordedFunction* each) {
            return call < each->transcript->hashes.size() && each->transcript->hashes[call] == hash;
          });
      return found != source_.recordings.end() ? (*found)->transcript.get() : nullptr;
    };
    run_ = follow(call_, caller_.variant(), *source_.recordings.front()->transcript, find);
    return run_.mismatch ? nullptr : find_recording();
  }

  /// The recording that has the calls of the last run, and takes its arguments.
  const RecordedFunction* find_recording() {
    const auto found = std::ranges::find_if(source_.recordings, [&](const RecordedFunction* each) {
      if (each->transcript->hashes.back() != run_.hash ||
          each->markers != caller_.choices().back() || each->code.is_noinline != call_.noinline) {
        return false;
      }
      Arguments arguments(caller_);
      Recorder scratch(caller_, call_, {});
      for (const size_t import : each->imports) {
        arguments.add(scratch, run_.imports[import]);
      }
      operands_ = arguments.operands;
      return arguments.signature == each->signature;
    });
    if (found == source_.recordings.end()) {
      return nullptr;
    }
    std::rotate(source_.recordings.begin(), found, found + 1);
    return source_.recordings.front();
  }

  const RecordedFunction* record() {
    Arguments arguments(caller_);
    RecordedFunction made = record_body(arguments);
    if (follow(call_, caller_.variant(), *made.transcript).mismatch) {
      throw MisusedFunction(message_at(
          made.code.location,
          format(
              "function '{}' records differently each time that it runs. It runs more than once "
              "for a call, so it must not change host state that it reads. Change that outside it.",
              call_.name)));
    }
    pass_positions(made);
    ir::walk(made.code.body, [&](const ir::Inst& inst) {
      if (!ir::may_stand_in_function(made.code, inst)) {
        fail_at(inst.location, format("in function '{}', it has the op '{}'.", call_.name,
                                      ir::info(inst.op).name));
      }
    });
    if (const RecordedFunction* same = find_recording()) {
      return same;
    }
    for (const Handle& handle : arguments.handles) {
      // One that only a failed attempt inside this body has used is not there yet.
      CallHash lookup;
      lookup.imports = &run_.imports;
      const size_t known = run_.imports.size();
      made.imports.push_back(lookup.import_number(handle));
      if (run_.imports.size() != known) {
        caller_.fail("it has an argument that it does not use.");
      }
    }
    made.signature = arguments.signature;
    made.number = known_.all.size();
    operands_ = arguments.operands;
    return *source_.recordings.insert(source_.recordings.begin(),
                                      &known_.all.emplace_back(std::move(made)));
  }

  RecordedFunction record_body(Arguments& arguments) {
    RecordedFunction made = {.markers = caller_.choices().back()};
    Recorder recorder(caller_, call_, [&](Recorder& callee, Handle handle) {
      return arguments.add(callee, handle);
    });
    const auto transcript = std::make_shared<Transcript>();
    Transcriber transcriber(transcript.get());
    run_ = {};
    transcriber.start_function(run_.imports, recorder.serial());
    ir::Values given;
    for (const Handle& result : call_.run(call_.closure)) {
      transcriber.note(result);
      given.push_back(recorder.value(result));
      made.results.push_back(
          {recorder.function().type(given.back()), recorder.entry(result).promoted_from});
    }
    transcriber.finish();
    run_.hash = transcriber.hash();
    made.transcript = transcript;
    ir::Builder end = Recorder::at(call_.where).builder();
    for (const auto& [position, variable] : arguments.variables) {
      // The first `set` is that of the parameter.
      if (std::ranges::count(recorder.function().users(variable), Op::set, &ir::Inst::op) > 1) {
        made.assigned.push_back(position);
        given.push_back(end.get(variable));
      }
    }
    end.add(Op::give, given);
    made.code = recorder.finish();
    return made;
  }

  Recorder& caller_;
  const FunctionCall& call_;
  RecordedFunctions& known_;
  RecordedFunctions::Source& source_;
  Run run_;
  ir::Values operands_;
};

/// The position of a function's transcript in its caller's, or this if the body is inlined.
constexpr i32 inlined = -1;

i32 position_in(Transcript& caller, const RecordedFunction& function) {
  const size_t position =
      std::ranges::find(caller.functions, function.transcript) - caller.functions.begin();
  if (position == caller.functions.size()) {
    caller.functions.push_back(function.transcript);
  }
  return i32(position);
}

// A call is two entries of its caller's transcript: which function it is, and then its arguments.
template <class Compute>
i32 transcribe_choice(Transcriber& transcriber, const FunctionCall& call, const Compute& compute) {
  return transcriber.exchange(compute, reinterpret_cast<u64>(call.run), call.name, call.noinline,
                              call.where);
}

template <class Compute>
std::vector<Handle> transcribe_call(Transcriber& transcriber, const Run& run,
                                    const Compute& compute) {
  return transcriber.exchange(compute, run.hash, std::span<const Handle>(run.imports));
}

std::vector<Handle> follow_call(Transcriber& outer, const FunctionCall& call) {
  const i32 position = transcribe_choice(outer, call, [] { return inlined; });
  if (position == inlined) {
    return call.run(call.closure);
  }
  const Run run =
      follow(call, *Transcriber::followed_variant(), *outer.followed()->functions.at(position));
  if (run.mismatch) {
    outer.give_up(*run.mismatch);
  }
  return transcribe_call(outer, run, [] { return std::vector<Handle>(); });
}

}  // namespace

std::vector<Handle> record::call_function(const FunctionCall& call) {
  Transcriber* const outer = Transcriber::listening();
  if (Transcriber::followed_variant() != nullptr) {
    return follow_call(*outer, call);
  }
  Linker linker(Recorder::at(call.where), call);
  const RecordedFunction* function = linker.link();
  if (outer != nullptr) {
    transcribe_choice(*outer, call, [&] {
      return function != nullptr ? position_in(*outer->written(), *function) : inlined;
    });
  }
  if (function == nullptr) {
    return call.run(call.closure);
  }
  const auto add_call = [&] { return linker.add_call(*function); };
  return outer != nullptr ? transcribe_call(*outer, linker.run(), add_call) : add_call();
}

void RecordedFunctions::move_into(ir::Function& kernel) {
  for (RecordedFunction& function : all) {
    kernel.functions.push_back(std::move(function.code));
  }
  ir::remove_unused_functions(kernel);
  // An atomic makes an Out readable, wherever it stands.
  const auto for_each_buffer = [&](const auto& visit) {
    for (ir::Function& function : kernel.functions) {
      for (ir::Param& param : function.params) {
        if (function.type(param.value).is_reference()) {
          visit(param, *std::ranges::find(kernel.params, param.position, &ir::Param::position));
        }
      }
    }
  };
  for_each_buffer([](const ir::Param& own, ir::Param& kernels) {
    kernels.access = std::max(kernels.access, own.access);
  });
  for_each_buffer([](ir::Param& own, const ir::Param& kernels) { own.access = kernels.access; });
}

}  // namespace kiln::detail
