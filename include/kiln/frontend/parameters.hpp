#pragma once

// What a kernel may take, and what `launch` accepts for each.

#include <memory>

#include "kiln/frontend/memory.hpp"
#include "kiln/runtime/buffer.hpp"

namespace kiln {

/// A parameter that is a host value while the kernel records. Each distinct value is compiled once.
///
/// T is a number, an enum, or a copyable type with `==` and a specialisation of `std::hash`.
template <class T>
class Const {
 public:
  /// For Kiln's own templates. A launch makes one from its argument.
  explicit Const(T value) : value_(std::move(value)) {}

  /// The launch's argument.
  const T& operator*() const { return value_; }
  /// A member of the launch's argument.
  const T* operator->() const { return &value_; }

 private:
  T value_;
};

namespace detail {

/// How the library handles the value of a `Const` that is not a number.
struct ObjectOps {
  std::size_t (*hash)(const void*);
  bool (*equal)(const void*, const void*);
  std::shared_ptr<const void> (*copy)(const void*);
  /// Null unless the type can be made without arguments.
  std::shared_ptr<const void> (*make_default)();
};

template <class T>
concept Keyable =
    std::equality_comparable<T> && requires(const T& value) { std::hash<T>{}(value); };

template <class T>
inline constexpr bool is_keyable = Keyable<T>;

/// The fallback for a type that cannot be a key. `Passed` gives the compile error.
template <class T>
constexpr ObjectOps make_object_ops() {
  return {};
}

template <Keyable T>
constexpr ObjectOps make_object_ops() {
  ObjectOps ops = {[](const void* value) { return std::hash<T>{}(*static_cast<const T*>(value)); },
                   [](const void* a, const void* b) -> bool {
                     return *static_cast<const T*>(a) == *static_cast<const T*>(b);
                   },
                   [](const void* value) -> std::shared_ptr<const void> {
                     return std::make_shared<T>(*static_cast<const T*>(value));
                   },
                   nullptr};
  if constexpr (std::default_initializable<T>) {
    ops.make_default = []() -> std::shared_ptr<const void> { return std::make_shared<T>(); };
  }
  return ops;
}

template <class T>
inline constexpr ObjectOps object_ops = make_object_ops<T>();

/// The value of the `Const` at this position in the kernel being recorded.
Argument constant_argument(std::size_t position);

/// For each kind of parameter: `info`, `make`, which gives it to the kernel's body, and a
/// constructor that takes the launch's argument.
template <class Param>
struct Passed {
  static_assert(never<Param>,
                "kiln: a kernel's parameters are Val<T>, In<T>, Out<T>, InOut<T>, their Tensor "
                "forms, Const<T>, and plain structs of up to 12 of these.");
  // Declared so that no further error follows the one above.
  static constexpr ParamInfo info = {};
  static Param make(std::size_t position);
};

template <class T, class U>
Argument number_argument(const U& value) {
  static_assert(bool{Host<U>}, "kiln: this launch argument must be a host number.");
  static_assert(bool{!Host<U> || HostConverts<U, T>},
                "kiln: this launch argument has the wrong kind of number for its parameter.");
  if constexpr (Host<U>) {
    return {host_number(value)};
  } else {
    return {};
  }
}

template <class T>
  requires(!Struct<T>)
struct Passed<Val<T>> : Argument {
  static_assert(!IsLine<T>, "kiln: a Val parameter is one number. It broadcasts over lines.");
  static constexpr ParamInfo info = {ParamKind::scalar, pattern<T>()};
  static Val<T> make(std::size_t position) { return Val<T>(record::parameter(position)); }

  template <class U>
  Passed(const U& value) : Argument(number_argument<T>(value)) {}
};

/// Whether memory that holds U can be passed for T.
template <class T, class U>
inline constexpr bool may_hold =
    Struct<T> || Struct<U> ? std::same_as<T, U>
                           : (Marked<T> || pattern<T>().scalar == pattern<U>().scalar) &&
                                 (Shape<T>::width < 0 || Shape<T>::width == Shape<U>::width);

template <class T, Access Allowed>
struct Passed<View<T, Allowed>> : Argument {
  static constexpr ParamInfo info = {ParamKind::buffer, pattern<T>(), Allowed};
  static auto make(std::size_t position) { return View<T, Allowed>(record::parameter(position)); }

  /// Its type is checked at the launch.
  Passed(const AnyBuffer& value) : Argument{{}, &value} {}
  template <class U>
  Passed(const Buffer<U>& value) : Argument{{}, &value} {
    static_assert(may_hold<T, U>,
                  "kiln: this launch argument is a buffer of another element type.");
  }
  template <class U>
    requires(!std::derived_from<U, AnyBuffer>)
  Passed(const U&) {
    static_assert(never<U>, "kiln: this launch argument must be a Buffer. Use device.upload.");
  }
};

template <Number T>
struct Passed<Const<T>> : Argument {
  static constexpr ParamInfo info = {ParamKind::constant, pattern<T>()};
  static Const<T> make(std::size_t position) {
    const u64 bits = constant_argument(position).number.bits;
    if constexpr (is_narrow_float<T>) {
      return Const<T>(T::from_bits(bits));
    } else if constexpr (std::floating_point<T>) {
      return Const<T>(std::bit_cast<T>(std::conditional_t<sizeof(T) == 4, u32, u64>(bits)));
    } else {
      return Const<T>(T(bits));
    }
  }

  template <class U>
  Passed(const U& value) : Argument(number_argument<T>(value)) {}
};

template <class T>
  requires std::is_enum_v<T>
struct Passed<Const<T>> : Argument {
  static constexpr ParamInfo info = {ParamKind::constant, pattern<std::underlying_type_t<T>>()};
  static Const<T> make(std::size_t position) {
    return Const<T>(T(constant_argument(position).number.bits));
  }

  Passed(T value) : Argument{host_number(value)} {}
};

/// Whether a parameter is a `Const` of a class. `launch` takes its argument as a plain reference,
/// so that it can be written in braces.
template <class Param>
inline constexpr bool is_object = false;
template <class T>
inline constexpr bool is_object<Const<T>> = std::is_class_v<T> && !Number<T>;

template <class T>
  requires is_object<Const<T>>
struct Passed<Const<T>> : Argument {
  static_assert(is_keyable<T>,
                "kiln: a Const of a struct needs == and a specialisation of std::hash.");
  using Taken = T;
  static constexpr ParamInfo info = {ParamKind::constant_object, {}, Access::in, &object_ops<T>};
  static Const<T> make(std::size_t position) {
    return Const<T>(*static_cast<const T*>(constant_argument(position).object));
  }

  Passed(const T& value) : Argument{{}, nullptr, &value} {}
};

template <class Param>
auto taken_type() {
  if constexpr (is_object<Param>) {
    return Is<typename Passed<Param>::Taken>{};
  } else {
    return Is<Passed<Param>>{};
  }
}

/// The type in which `launch` takes the argument for a parameter.
template <class Param>
using Taken = typename decltype(taken_type<Param>())::Type;

}  // namespace detail
}  // namespace kiln
