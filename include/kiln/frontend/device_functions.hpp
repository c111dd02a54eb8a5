#pragma once

// Helpers that return early, and helpers that are compiled once and called.

#include <tuple>

#include "kiln/frontend/control.hpp"
#include "kiln/frontend/struct_arrays.hpp"

namespace kiln {
namespace detail {

template <class T>
inline constexpr bool is_tuple = false;
template <class... Parts>
inline constexpr bool is_tuple<std::tuple<Parts...>> = true;
template <class First, class Second>
inline constexpr bool is_tuple<std::pair<First, Second>> = true;

template <class T>
Val<T> zero(Where where) {
  if constexpr (Struct<T>) {
    return Val<T>(T{}, where);
  } else {
    return Val<T>(record::zero(pattern<T>(), where));
  }
}

/// Holds the result of a lambda that may return early.
template <class T>
struct Outcome {
  using Given = ElementValue<T>;

  explicit Outcome(Where where) : result(zero<T>(where), where) {}
  void set(const Given& value) { result = value; }
  Val<T> get(Where where) const { return Val<T>(result, where); }

  Var<T> result;
};

template <template <class...> class Tuple, class... Parts>
  requires is_tuple<Tuple<Parts...>>
struct Outcome<Tuple<Parts...>> {
  using Given = Tuple<Val<Parts>...>;

  explicit Outcome(Where where) : results(zero<Parts>(where)...) {}
  void set(const Given& values) {
    std::apply(
        [&](auto&... each) {
          std::apply([&](const auto&... value) { ((each = value), ...); }, values);
        },
        results);
  }
  Given get(Where where) const {
    return std::apply([&](const auto&... each) { return Given{Val<Parts>(each, where)...}; },
                      results);
  }

  std::tuple<Var<Parts>...> results;
};

}  // namespace detail

/// The parameter of a lambda that `returning` or `device_function` runs. Calling it ends that
/// lambda on the device, from any depth of branches and loops. T is a number, a line, a struct, or
/// a pair or tuple of these.
template <class T = void>
class Return {
 public:
  /// For Kiln's own templates.
  Return(const Loop& scope, detail::Outcome<T>& result) : scope_(scope), result_(&result) {}

  /// Leaves with this result.
  void operator()(const typename detail::Outcome<T>::Given& value,
                  detail::Where where = detail::Where::current()) const {
    result_->set(value);
    break_(scope_, where);
  }

 private:
  Loop scope_;
  detail::Outcome<T>* result_;
};

/// The same for a lambda without a result.
template <>
class Return<void> {
 public:
  /// For Kiln's own templates.
  explicit Return(const Loop& scope) : scope_(scope) {}

  /// Leaves.
  void operator()(detail::Where where = detail::Where::current()) const { break_(scope_, where); }

 private:
  Loop scope_;
};

/// What a device function opts in to.
struct FunctionOptions {
  /// Keep the calls, even if the function is short or seldom called.
  bool noinline = false;
};

namespace detail {

template <class Result, class Closure, class T>
Is<T> returned_type(Result (Closure::*)(Return<T>) const);
template <class Result, class Closure, class T>
Is<T> returned_type(Result (Closure::*)(const Return<T>&) const);

template <class Body>
concept TakesReturn = requires { returned_type(&Body::operator()); };

/// How a device function's result is taken apart, and put together again.
template <class U>
struct Returned {
  static_assert(OnDevice<U> || StructValue<U>,
                "kiln: a device function returns nothing, a device number, line or struct, or a "
                "pair or tuple of these.");
  static void append(const U& value, std::vector<Handle>& leaves) {
    if constexpr (OnDevice<U>) {
      append_leaves<Held<U>>(value, leaves);
    } else {
      append_leaves(Val<StructOf<U>>(value, {}), leaves);
    }
  }
  static auto take(const Handle*& next) { return from_leaves<ItemOf<U>>(next); }
};

template <template <class...> class Tuple, class... Parts>
  requires is_tuple<Tuple<Parts...>>
struct Returned<Tuple<Parts...>> {
  static void append(const Tuple<Parts...>& all, std::vector<Handle>& leaves) {
    std::apply(
        [&](const auto&... parts) {
          (Returned<std::remove_cvref_t<Parts>>::append(parts, leaves), ...);
        },
        all);
  }
  static auto take(const Handle*& next) {
    return Tuple<decltype(Returned<std::remove_cvref_t<Parts>>::take(next))...>{
        Returned<std::remove_cvref_t<Parts>>::take(next)...};
  }
};

}  // namespace detail

/// Runs a lambda that takes a `Return<T>`, through which it may leave early. Gives the value that
/// it left with, or else the one that its own `return` gives at its end.
template <class Body>
auto returning(const Body& body, detail::Where where = detail::Where::current()) {
  static_assert(detail::TakesReturn<Body>,
                "kiln: returning takes a lambda such as [&](Return<f32> return_) { ... }.");
  using T = typename decltype(detail::returned_type(&Body::operator()))::Type;
  static_assert(std::is_void_v<T> == std::is_void_v<std::invoke_result_t<const Body&, Return<T>>>,
                "kiln: a lambda that takes Return<T> ends in 'return value;', and one that takes "
                "Return<> does not.");
  if constexpr (std::is_void_v<T>) {
    const Loop scope(detail::record::open_loop(where));
    body(Return<>(scope));
    break_(scope, where);
    detail::record::close_block(where);
  } else {
    detail::Outcome<T> result(where);
    const Loop scope(detail::record::open_loop(where));
    const Return<T> leave(scope, result);
    leave(body(leave), where);
    detail::record::close_block(where);
    return result.get(where);
  }
}

/// Runs `body`, and gives its result. However often a kernel comes here, the body is compiled once,
/// and called. What it captures are its arguments, and it may take a `Return<T>`.
///
/// It runs on the host at least once for each call, so it must not change host state.
template <class Body>
auto device_function(std::string_view name, const Body& body, FunctionOptions options = {},
                     detail::Where where = detail::Where::current()) {
  if constexpr (detail::TakesReturn<Body>) {
    return device_function(name, [&] { return returning(body, where); }, options, where);
  } else if constexpr (!std::invocable<const Body&>) {
    static_assert(
        detail::never<Body>,
        "kiln: device_function runs its lambda at once, and that takes no arguments. Write "
        "Val<f32> f(Val<f32> x) { return device_function(\"f\", [&] { ... }); }.");
  } else {
    using Result = std::remove_cvref_t<std::invoke_result_t<const Body&>>;
    const auto run = [](const void* closure) {
      std::vector<detail::Handle> leaves;
      if constexpr (std::is_void_v<Result>) {
        (*static_cast<const Body*>(closure))();
      } else {
        detail::Returned<Result>::append((*static_cast<const Body*>(closure))(), leaves);
      }
      return leaves;
    };
    const std::vector<detail::Handle> leaves =
        detail::record::call_function({name, options.noinline, where, &body, run});
    if constexpr (!std::is_void_v<Result>) {
      const detail::Handle* next = leaves.data();
      return detail::Returned<Result>::take(next);
    }
  }
}

}  // namespace kiln
