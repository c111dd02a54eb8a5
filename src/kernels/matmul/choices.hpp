#pragma once

// What a matmul does where its caller leaves the choice open.

#include "kernels/matmul/problem.hpp"
#include "kiln/runtime/tuning.hpp"

namespace kiln::kernels {

/// For the tuner, with the default first.
std::vector<Candidate> matmul_candidates();

/// Whether nothing is set but `k_parts`.
bool is_open(const MatmulOptions& options);

/// The plan of a candidate, which counts only for open options. Without `k_parts`, it splits K
/// where that pays.
///
/// In the reproducible mode, the order of the sums depends on N, K, the types and the target, and
/// on nothing else.
Planned plan_candidate(const Target& target, const Problem& problem, const MatmulOptions& options,
                       size_t candidate);

/// Whether the general plan may stand in for the default one. In the reproducible mode it must give
/// the same bits.
bool has_general_plan(const Target& target, const Problem& problem);

/// The number of split-K slices of the general plan. With `for_all_sizes`, each that it may have.
std::vector<Index> general_slices(const Target& target, const Problem& problem, bool for_all_sizes);

}  // namespace kiln::kernels
