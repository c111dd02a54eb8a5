#pragma once

// A routine and a destination are written separately and compiled as one kernel, to which each
// contributes parameters. Nothing here is for users.

#include <functional>
#include <tuple>

#include "kiln/frontend/kernel.hpp"

namespace kiln::detail {

/// Some of a kernel's parameters, with the arguments of one launch.
struct BoundArguments {
  void append(const BoundArguments& more);

  std::vector<ParamInfo> params;
  std::vector<Argument> values;
  /// Keep alive what `values` point to.
  std::vector<std::shared_ptr<const void>> owners;
  /// Equal for equal lists of parameters: the address of the list of each contributor.
  std::vector<const void*> lists;
};

template <class... Params, class... Given>
BoundArguments bind_arguments(const Given&... given) {
  static_assert(sizeof...(Params) == sizeof...(Given),
                "kiln: give one argument for each parameter after the lambda's first.");
  using All = Flattened<Params...>;
  const auto owner = std::make_shared<const std::tuple<Given...>>(given...);
  const auto values = std::apply([](const Given&... own) { return All(own...).arguments; }, *owner);
  return {{All::infos.begin(), All::infos.end()},
          {values.begin(), values.end()},
          {owner},
          {&All::infos}};
}

/// A lambda that takes a context and then kernel parameters, bound to one launch's arguments.
template <class Result, class Context>
struct BoundLambda {
  template <class Body, class... Params, class... Given>
  BoundLambda(Body body, Result (Body::*)(const Context&, Params...) const, const Given&... given)
      : arguments(bind_arguments<std::remove_cvref_t<Params>...>(given...)),
        record([kept = std::move(body)](const Context& context, std::size_t first) {
          return Flattened<std::remove_cvref_t<Params>...>::call(
              [&](const auto&... params) { return kept(context, params...); }, first);
        }),
        identity(&tag<Body>) {}

  /// Its address identifies the lambda's type. It is not const, so that no linker merges two.
  template <class Body>
  static inline char tag = 0;

  BoundArguments arguments;
  /// Runs the lambda in the kernel being recorded, where its parameters start at position `first`.
  /// It keeps no argument alive.
  std::function<Result(const Context&, std::size_t first)> record;
  /// Unique to the lambda's type.
  const void* identity;
};

}  // namespace kiln::detail
