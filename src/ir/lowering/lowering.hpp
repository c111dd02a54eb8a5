#pragma once

// Passes that turn what emitters do not know into what they do. `expand_math` is one more.

#include "ir/builder.hpp"
#include "kiln/core/target.hpp"

namespace kiln::ir {

/// Fuses a product into the sum or difference that uses it. Of two products, the left is fused.
/// Runs before `expand_math`, whose roundings must stay as they are.
void contract_products(Function& kernel);

/// Leaves of the plane ops only ballots, votes, and shuffles from a lane that exists.
/// A reduction becomes a butterfly that skips the padding of a ragged last plane.
void lower_plane_ops(Function& kernel, const Target& target);

/// Turns each `check` into a comparison and a `report`, and lists its site in the kernel.
void lower_checks(Function& kernel);

/// Makes every access name a root, with a pitch. Slices and reinterpretations become arithmetic.
void lower_references(Function& kernel);

/// Adds a `report` of a fault that the units in `mask` make.
void add_report(Builder& builder, FaultKind kind, std::string subject, Value index, Value size,
                Value mask);

}  // namespace kiln::ir
