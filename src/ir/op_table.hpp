#pragma once

// Every op, a row each. op.hpp explains the columns, and docs/ir.md the ops.
//
// In the text form an op's name has no trailing underscore.

// clang-format off

/// Pure ops that work lane by lane. folding/evaluate.cpp defines each.
///
///  name          signature  domain      family      traits
#define KILN_LANEWISE_OPS(X) \
  X(add,           "TT>T",  numbers,    arithmetic, commutative) \
  X(sub,           "TT>T",  numbers,    arithmetic, plain) \
  X(mul,           "TT>T",  numbers,    arithmetic, commutative) \
  X(div,           "TT>T",  numbers,    arithmetic, plain) \
  X(rem,           "TT>T",  integers,   arithmetic, plain) \
  X(neg,           "T>T",   numbers,    arithmetic, plain) \
  X(abs,           "T>T",   numbers,    arithmetic, plain) \
  X(min,           "TT>T",  numbers,    arithmetic, commutative) \
  X(max,           "TT>T",  numbers,    arithmetic, commutative) \
  X(add_sat,       "TT>T",  integers,   arithmetic, commutative) \
  X(sub_sat,       "TT>T",  integers,   arithmetic, plain) \
  X(mul_hi,        "TT>T",  integers,   arithmetic, plain) \
  X(dp4a,          "TTT>T", integers,   arithmetic, plain) \
  X(sqrt,          "T>T",   floats,     arithmetic, plain) \
  X(fma,           "TTT>T", floats,     arithmetic, plain) \
  X(and_,          "TT>T",  bitwise,    logic,      commutative) \
  X(or_,           "TT>T",  bitwise,    logic,      commutative) \
  X(xor_,          "TT>T",  bitwise,    logic,      commutative) \
  X(not_,          "T>T",   bitwise,    logic,      plain) \
  X(shl,           "TT>T",  integers,   logic,      plain) \
  X(shr,           "TT>T",  integers,   logic,      plain) \
  X(popcount,      "T>T",   integers,   bit_scan,   plain) \
  X(countl_zero,   "T>T",   integers,   bit_scan,   plain) \
  X(countr_zero,   "T>T",   integers,   bit_scan,   plain) \
  X(bit_reverse,   "T>T",   integers,   bit_scan,   plain) \
  X(floor,         "T>T",   floats,     rounding,   plain) \
  X(ceil,          "T>T",   floats,     rounding,   plain) \
  X(trunc,         "T>T",   floats,     rounding,   plain) \
  X(rint,          "T>T",   floats,     rounding,   plain) \
  X(eq,            "TT>B",  comparable, comparison, commutative) \
  X(ne,            "TT>B",  comparable, comparison, commutative) \
  X(lt,            "TT>B",  numbers,    comparison, plain) \
  X(le,            "TT>B",  numbers,    comparison, plain) \
  X(cast,          "T>U",   anything,   conversion, plain) \
  X(select,        "CTT>T", anything,   move,       plain) \
  X(bit_cast,      "T>U",   patterns,   move,       plain)

///  name                   signature   domain    family           traits   effects, attribute
#define KILN_OTHER_OPS(X) \
  X(round,                   "T>T",      floats,   math,            plain,   pure, None) \
  X(copysign,                "TT>T",     floats,   math,            plain,   pure, None) \
  X(rsqrt,                   "T>T",      floats,   math,            plain,   pure, None) \
  X(hypot,                   "TT>T",     floats,   math,            plain,   pure, None) \
  X(exp,                     "T>T",      floats,   math,            plain,   pure, None) \
  X(exp2,                    "T>T",      floats,   math,            plain,   pure, None) \
  X(expm1,                   "T>T",      floats,   math,            plain,   pure, None) \
  X(log,                     "T>T",      floats,   math,            plain,   pure, None) \
  X(log2,                    "T>T",      floats,   math,            plain,   pure, None) \
  X(log10,                   "T>T",      floats,   math,            plain,   pure, None) \
  X(log1p,                   "T>T",      floats,   math,            plain,   pure, None) \
  X(pow,                     "TT>T",     floats,   math,            plain,   pure, None) \
  X(sin,                     "T>T",      floats,   math,            plain,   pure, None) \
  X(cos,                     "T>T",      floats,   math,            plain,   pure, None) \
  X(tan,                     "T>T",      floats,   math,            plain,   pure, None) \
  X(asin,                    "T>T",      floats,   math,            plain,   pure, None) \
  X(acos,                    "T>T",      floats,   math,            plain,   pure, None) \
  X(atan,                    "T>T",      floats,   math,            plain,   pure, None) \
  X(atan2,                   "TT>T",     floats,   math,            plain,   pure, None) \
  X(sinh,                    "T>T",      floats,   math,            plain,   pure, None) \
  X(cosh,                    "T>T",      floats,   math,            plain,   pure, None) \
  X(tanh,                    "T>T",      floats,   math,            plain,   pure, None) \
  X(asinh,                   "T>T",      floats,   math,            plain,   pure, None) \
  X(acosh,                   "T>T",      floats,   math,            plain,   pure, None) \
  X(atanh,                   "T>T",      floats,   math,            plain,   pure, None) \
  X(erf,                     "T>T",      floats,   math,            plain,   pure, None) \
  X(erfc,                    "T>T",      floats,   math,            plain,   pure, None) \
  X(cbrt,                    "T>T",      floats,   math,            plain,   pure, None) \
  X(exp10,                   "T>T",      floats,   math,            plain,   pure, None) \
  X(lgamma,                  "T>T",      floats,   math,            plain,   pure, None) \
  X(tgamma,                  "T>T",      floats,   math,            plain,   pure, None) \
  X(logb,                    "T>T",      floats,   math,            plain,   pure, None) \
  X(ldexp,                   "TT>T",     floats,   math,            plain,   pure, None) \
  X(fmod,                    "TT>T",     floats,   math,            plain,   pure, None) \
  X(remainder,               "TT>T",     floats,   math,            plain,   pure, None) \
  X(nextafter,               "TT>T",     floats,   math,            plain,   pure, None) \
  X(approximate,             "T>T",      floats,   arithmetic,      lowered, pure, Approximation) \
  \
  X(splat,                   "S>T",      anything, move,            plain,   pure, None) \
  X(make_line,               "*",        anything, move,            plain,   pure, None) \
  X(extract,                 "T>S",      anything, move,            plain,   pure, Number) \
  X(in_lane,                 "Tx>T",     anything, move,            lowered, pure, None) \
  \
  X(unit_pos,                ">x",       anything, unit_position,   plain,   pure, None) \
  X(lane_pos,                ">x",       anything, unit_position,   plain,   pure, None) \
  X(plane_pos,               ">x",       anything, unit_position,   plain,   pure, None) \
  X(cube_pos,                ">x",       anything, grid_position,   plain,   pure, GridAxis) \
  X(cube_count,              ">x",       anything, grid_position,   plain,   pure, GridAxis) \
  X(strip_cubes,             ">x",       anything, grid_position,   lowered, pure, None) \
  \
  X(local,                   ">r",       anything, variable,        plain,   declares, LocalKind) \
  X(get,                     "v>T",      anything, variable,        plain,   reads, None) \
  X(set,                     "vT>",      anything, variable,        plain,   writes, None) \
  \
  X(array,                   ">r",       anything, reference,       plain,   declares, Allocation) \
  X(length,                  "R>x",      anything, reference,       plain,   pure, None) \
  X(slice,                   "rxx>r",    anything, reference,       plain,   pure, None) \
  X(reinterpret,             "R>r",      anything, reference,       plain,   pure, None) \
  X(address,                 "R>u",      anything, reference,       lowered, pure, None) \
  X(tensor_map,              "R>u",      anything, reference,       lowered, pure, Number) \
  \
  X(load,                    "mxb>T",    anything, access,          plain,   reads, MemoryAccess) \
  X(store,                   "mxTb>",    anything, access,          plain,   writes, MemoryAccess) \
  X(atomic_load,             "mxb>T",    numbers,  access,          plain,   reads | atomic, MemoryAccess) \
  X(atomic_store,            "mxTb>",    numbers,  access,          plain,   writes | atomic, MemoryAccess) \
  X(atomic_add,              "mxTb>T",   numbers,  access,          plain,   updates, MemoryAccess) \
  X(atomic_min,              "mxTb>T",   numbers,  access,          plain,   updates, MemoryAccess) \
  X(atomic_max,              "mxTb>T",   numbers,  access,          plain,   updates, MemoryAccess) \
  X(atomic_and,              "mxTb>T",   integers, access,          plain,   updates, MemoryAccess) \
  X(atomic_or,               "mxTb>T",   integers, access,          plain,   updates, MemoryAccess) \
  X(atomic_xor,              "mxTb>T",   integers, access,          plain,   updates, MemoryAccess) \
  X(atomic_exchange,         "mxTb>T",   numbers,  access,          plain,   updates, MemoryAccess) \
  X(atomic_compare_exchange, "mxTTb>T",  numbers,  access,          plain,   updates, MemoryAccess) \
  \
  X(check,                   "Rxxb>b",   anything, message,         plain,   faults, BoundsCheck) \
  X(fail,                    "b>",       anything, message,         plain,   faults, TextId) \
  X(print,                   "*",        anything, message,         plain,   faults, TextId) \
  X(report,                  "xxxxb>",   anything, message,         lowered, faults, Number) \
  X(report_at,               "xxxxxb>",  anything, message,         lowered, faults, None) \
  \
  X(prefetch,                "Rx>",      anything, hint,            plain,   hints, MemoryAccess) \
  X(keep_registers,          ">",        anything, hint,            plain,   hints, Number) \
  X(start_phase,             ">",        anything, hint,            lowered, hints, None) \
  X(start_walk,              ">",        anything, hint,            lowered, hints, None) \
  \
  X(fence,                   ">",        anything, synchronization, plain,   atomic, MemoryAccess) \
  X(barrier,                 ">",        anything, synchronization, plain,   collective, Scope) \
  X(sync_plane,              ">",        anything, synchronization, plain,   collective | atomic, None) \
  X(cube_any,                "b>b",      anything, synchronization, lowered, collective, None) \
  X(suspend,                 "b>",       anything, synchronization, lowered, atomic, None) \
  \
  X(plane_sum,               "T>T",      numbers,  plane_reduction, plain,   collective, None) \
  X(plane_product,           "T>T",      numbers,  plane_reduction, plain,   collective, None) \
  X(plane_min,               "T>T",      numbers,  plane_reduction, plain,   collective, None) \
  X(plane_max,               "T>T",      numbers,  plane_reduction, plain,   collective, None) \
  X(plane_scan_sum,          "T>T",      numbers,  plane_scan,      plain,   collective, None) \
  X(plane_scan_product,      "T>T",      numbers,  plane_scan,      plain,   collective, None) \
  X(plane_shuffle,           "Tx>T",     anything, plane_exchange,  plain,   collective, None) \
  X(plane_ballot,            "b>u",      anything, plane_exchange,  plain,   collective, None) \
  X(plane_any,               "b>b",      anything, plane_vote,      plain,   collective, None) \
  X(plane_all,               "b>b",      anything, plane_vote,      plain,   collective, None) \
  \
  X(copy_async,              "RxRxx>",   anything, async_copy,      plain,   writes | atomic, None) \
  X(load_box,                "*",        anything, box_copy,        plain,   writes | atomic, BoxTransfer) \
  X(store_box,               "*",        anything, box_copy,        plain,   writes | atomic, BoxTransfer) \
  X(commit_copies,           ">",        anything, async_wait,      plain,   atomic, None) \
  X(wait_copies,             ">",        anything, async_wait,      plain,   atomic, Number) \
  X(wait_stores,             ">",        anything, async_wait,      plain,   atomic, None) \
  X(wait_products,           ">",        anything, async_wait,      lowered, atomic, None) \
  X(barrier_init,            "Rxx>",     anything, split_barrier,   plain,   writes | atomic, None) \
  X(barrier_arrive,          "Rxx>",     anything, split_barrier,   plain,   updates, None) \
  X(barrier_signal,          "Rxx>",     anything, split_barrier,   plain,   updates, None) \
  X(barrier_track,           "Rx>",      anything, split_barrier,   plain,   updates, None) \
  X(barrier_wait,            "Rxb>",     anything, split_barrier,   plain,   reads | atomic, Scope) \
  \
  X(fragment,                ">r",       anything, fragment,        plain,   declares, FragmentKind) \
  X(fragment_fill,           "rT>",      anything, fragment,        plain,   writes | collective, None) \
  X(fragment_get,            "R>T",      anything, fragment,        plain,   reads | collective, Number) \
  X(fragment_set,            "RT>",      anything, fragment,        plain,   writes | collective, Number) \
  X(fragment_load,           "rrxx>",    anything, fragment,        plain,   writes | collective, MatrixLayout) \
  X(fragment_store,          "rrxx>",    anything, fragment,        plain,   writes | collective, MatrixLayout) \
  X(fragment_multiply,       "RRR>",     anything, fragment,        plain,   writes | collective, None) \
  X(fragment_start,          "RRxxRxx>", anything, fragment,        plain,   writes | collective | atomic, LayoutPair) \
  X(fragment_wait,           "R>",       anything, fragment,        plain,   writes | collective | atomic, None) \
  \
  X(matrix,                  ">R",       anything, opaque_matrix,   lowered, declares, FragmentKind) \
  X(matrix_fill,             "RT>",      anything, opaque_matrix,   lowered, writes | collective, None) \
  X(matrix_load,             "RRxx>",    anything, opaque_matrix,   lowered, writes | collective, MatrixLayout) \
  X(matrix_store,            "RRxx>",    anything, opaque_matrix,   lowered, writes | collective, MatrixLayout) \
  X(matrix_multiply,         "RRR>",     anything, opaque_matrix,   lowered, writes | collective, None) \
  X(native,                  "*",        anything, native,          lowered, atomic, TextId) \
  \
  X(iota,                    "*",        anything, block_view,      plain,   pure, Number) \
  X(reshape,                 "*",        anything, block_view,      plain,   pure, None) \
  X(transpose,               "*",        anything, block_view,      plain,   pure, None) \
  X(slice_block,             "*",        anything, block_view,      plain,   pure, BlockSlice) \
  X(join,                    "*",        anything, block_view,      plain,   pure, Number) \
  X(map,                     "*",        anything, block_function,  plain,   control, None) \
  X(reduce,                  "*",        anything, block_function,  plain,   control, Number) \
  X(scan,                    "*",        anything, block_function,  plain,   control, Number) \
  X(dot,                     "*",        anything, block,           plain,   pure, None) \
  X(item,                    "*",        anything, block,           plain,   pure, None) \
  X(load_block,              "*",        anything, block,           plain,   reads, TensorRows) \
  X(store_block,             "*",        anything, block,           plain,   writes, TensorRows) \
  \
  X(call,                    "*",        anything, call,            plain,   atomic, Number) \
  X(give,                    "*",        anything, call,            plain,   atomic, None) \
  \
  X(if_,                     "*",        anything, branch,          plain,   control, Fallback) \
  X(switch_,                 "*",        anything, branch,          plain,   control, None) \
  X(loop,                    "*",        anything, loop,            plain,   control, Label) \
  X(for_,                    "*",        anything, loop,            plain,   control, Label) \
  X(yield,                   "*",        anything, yield,           plain,   control, None) \
  X(break_,                  "*",        anything, jump,            plain,   control, Label) \
  X(continue_,               "*",        anything, jump,            plain,   control, Label) \
  X(exit,                    ">",        anything, jump,            plain,   control, None)

// clang-format on
