#pragma once

// Views that `select` has chosen between.

#include "frontend/recorder.hpp"

namespace kiln::detail {

/// The place in one of the two views that `select` has chosen between.
inline Place side_of(const Recorder::Either& either, size_t side, const Place& place) {
  const Handle index = either.indices.at(side);
  return {either.references.at(side), index.recording != 0 ? index : place.index, place.where};
}

/// The choice between the places that `locate` gives for side 0 and for side 1.
template <class Locate>
Place either_place(Recorder& recorder, const Recorder::Either& either, const Locate& locate) {
  const Place first = locate(0);
  const Place second = locate(1);
  Recorder::Entry both;
  both.either = std::make_shared<Recorder::Either>(Recorder::Either{
      either.condition, {first.reference, second.reference}, {first.index, second.index}});
  return {recorder.remember(std::move(both)), first.index, first.where};
}

/// The choice between the values that `compute` gives for the two views.
template <class Compute>
ir::Value either_value(Recorder& recorder, const Recorder::Either& either, const Compute& compute) {
  const ir::Value first = compute(either.references[0]);
  const ir::Value second = compute(either.references[1]);
  return recorder.builder().select(recorder.value(either.condition), first, second);
}

}  // namespace kiln::detail
