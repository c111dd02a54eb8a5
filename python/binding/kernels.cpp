#include "binding/kernels.hpp"

#include <fmt/ranges.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <algorithm>

#include "core/scalar.hpp"
#include "kiln/core/error.hpp"
#include "kiln/frontend/parameters.hpp"
#include "runtime/launch/specialization.hpp"

namespace kiln::python {
namespace {

using namespace nb::literals;
using detail::HostNumber;
using detail::ParamInfo;
using detail::ParamKind;

/// The numbers of an integer, or of a tuple or list of up to `most` of them.
std::vector<Index> counts_of(nb::handle given, size_t most, const char* name) {
  std::vector<Index> counts;
  const auto add = [&](nb::handle item) {
    return nb::try_cast(item, counts.emplace_back()) && counts.size() <= most;
  };
  bool is_valid = true;
  if (PyTuple_Check(given.ptr()) || PyList_Check(given.ptr())) {
    for (const nb::handle item : given) {
      is_valid = is_valid && add(item);
    }
  } else {
    is_valid = add(given);
  }
  if (!is_valid || counts.empty()) {
    const std::string text = format("'{}' takes an integer, or a tuple of 1 to {}, not {}.", name,
                                    most, nb::repr(given).c_str());
    throw nb::type_error(text.c_str());
  }
  return counts;
}

Extent extent_of(nb::handle given, const char* name) {
  std::vector<Index> counts = counts_of(given, 3, name);
  counts.resize(3, 1);
  return {counts[0], counts[1], counts[2]};
}

/// An `int` is an i64 if that holds it, and a `float` an f64. The launch converts them.
HostNumber number_of(nb::handle given, const Subject& subject) {
  if (PyBool_Check(given.ptr())) {
    return detail::host_number(given.is(Py_True));
  }
  if (PyFloat_Check(given.ptr())) {
    return detail::host_number(PyFloat_AsDouble(given.ptr()));
  }
  if (PyLong_Check(given.ptr())) {
    if (i64 value = 0; nb::try_cast(given, value)) {
      return detail::host_number(value);
    }
    if (u64 value = 0; nb::try_cast(given, value)) {
      return detail::host_number(value);
    }
    throw UsageError(format("{} is an integer of more than 64 bits.", subject()));
  }
  // NumPy's scalars. An array's `item` would hide a mistake, or a wait for its GPU.
  if (!is_array(given) && nb::hasattr(given, "item")) {
    const nb::object item = given.attr("item")();
    if (PyFloat_Check(item.ptr()) || PyLong_Check(item.ptr())) {
      return number_of(item, subject);
    }
  }
  refuse_type(subject, "a number", given);
}

std::string layout_of(const AnyTensor& tensor) {
  return format("the shape ({}) and the strides ({})", fmt::join(tensor.shape(), ", "),
                fmt::join(tensor.strides(), ", "));
}

/// Whether it is dense, with the last axis fastest.
bool is_contiguous(const AnyTensor& tensor) {
  Index stride = 1;
  for (size_t axis = tensor.shape().size(); axis-- > 0;) {
    if (tensor.shape()[axis] > 1 && tensor.strides()[axis] != stride) {
      return tensor.size() == 0;
    }
    stride *= tensor.shape()[axis];
  }
  return true;
}

/// The array's numbers in lines of `width`, or its bytes as the parameter's structs.
AnyBuffer as_buffer(const AnyTensor& array, const detail::TypePattern& wanted, int width,
                    const Subject& subject) {
  if (!is_contiguous(array)) {
    throw UsageError(
        format("{} takes a C-contiguous array, not one with {}. Copy it, or make the "
               "parameter a tensor.",
               subject(), layout_of(array)));
  }
  ElementType type = array.storage().element_type();
  if (wanted.struct_bytes != 0 && type == ElementType{Scalar::u8}) {
    type = {wanted.scalar, 1, wanted.struct_bytes};
  } else if (type.width == 1) {
    type.width = u8(width);
  }
  if (array.size() * size_of(array.storage().element_type()) % size_of(type) != 0) {
    throw UsageError(format("{} takes elements of {}, and {} numbers do not divide into those.",
                            subject(), to_string(type), array.size()));
  }
  return array.storage().as(type, nowhere);
}

/// Lines run along the last axis.
AnyTensor in_lines(const AnyTensor& array, int width, const Subject& subject) {
  std::vector<Index> shape(array.shape().begin(), array.shape().end());
  std::vector<Index> strides(array.strides().begin(), array.strides().end());
  bool divides =
      !shape.empty() && shape.back() % width == 0 && (strides.back() == 1 || array.size() == 0);
  for (size_t axis = 0; axis + 1 < shape.size(); ++axis) {
    divides = divides && (shape[axis] <= 1 || strides[axis] % width == 0);
    strides[axis] /= width;
  }
  if (!divides) {
    throw UsageError(
        format("{} takes lines of {} along the last axis, and an array with {} does "
               "not divide into those.",
               subject(), width, layout_of(array)));
  }
  shape.back() /= width;
  return {array.storage().lines(width, nowhere), shape, strides, array.offset() / width, nowhere};
}

/// The width of each `Lines<T, N>`, by N.
using Widths = std::array<int, detail::marker_count>;

Widths widths_of(const LoadedKernel& kernel, nb::handle lines) {
  Widths widths;
  widths.fill(1);
  if (lines.is_none()) {
    return widths;
  }
  if (std::ranges::none_of(kernel.params, [](const auto& each) { return each.type.width < 0; })) {
    throw UsageError(format("{} has no Lines, so it takes no 'lines'.", kernel.signature()));
  }
  const std::vector<Index> counts = counts_of(lines, widths.size(), "lines");
  for (size_t marker = 0; marker < widths.size(); ++marker) {
    const Index width = counts[std::min(marker, counts.size() - 1)];
    if (!is_line_width(width)) {
      throw UsageError(format("a line has 1, 2, 4, 8 or 16 lanes, not {}.", width));
    }
    widths[marker] = int(width);
  }
  return widths;
}

/// What an argument points to.
struct Held {
  AnyBuffer buffer;
  std::optional<AnyTensor> tensor;
  std::shared_ptr<const void> object;
};

detail::Argument pack(const ParamInfo& param, nb::handle given, const Widths& widths,
                      const CallSite& site, const Subject& subject, Held& held) {
  if (param.kind == ParamKind::constant_object) {
    if (!given.is_none() || param.object->make_default == nullptr) {
      refuse_type(subject, "None, for a struct that has a default constructor", given);
    }
    held.object = param.object->make_default();
    return {.object = held.object.get()};
  }
  if (!param.is_memory()) {
    return {.number = number_of(given, subject)};
  }
  const int width = param.type.width > 0 ? param.type.width : widths.at(-1 - param.type.width);
  AnyTensor array = site.borrow(given, param.access != detail::Access::in, subject);
  if (param.kind == ParamKind::buffer) {
    held.buffer = as_buffer(array, param.type, width, subject);
    return {.buffer = &held.buffer};
  }
  const bool needs_lines = width > 1 && array.storage().element_type().width == 1;
  held.tensor = needs_lines ? in_lines(array, width, subject) : std::move(array);
  return {.buffer = &held.tensor->storage(), .tensor = &*held.tensor};
}

/// `kernel[grid]`. Python keeps the kernel alive for it.
struct Launch {
  const LoadedKernel& kernel;
  Grid grid;
};

void call(const Launch& launch, const nb::args& given, nb::handle lines,
          std::optional<NativeStream> stream) {
  const LoadedKernel& kernel = launch.kernel;
  const size_t count = kernel.params.size();
  if (given.size() != count) {
    const std::string text = format("{} takes {} argument{}, and got {}.", kernel.signature(),
                                    count, count == 1 ? "" : "s", given.size());
    throw nb::type_error(text.c_str());
  }
  const std::span objects(PySequence_Fast_ITEMS(given.ptr()), count);
  const Widths widths = widths_of(kernel, lines);
  const CallSite site(objects, stream);
  std::vector<Held> held(count);
  std::vector<detail::Argument> arguments(count);
  for (size_t i = 0; i < count; ++i) {
    const auto subject = [&kernel, i] {
      return format("argument {} of kernel '{}' ({})", i + 1, kernel.name,
                    to_string(kernel.params[i]));
    };
    arguments[i] = pack(kernel.params[i], objects[i], widths, site, subject, held[i]);
  }
  site.run([&] { kernel.launch({site.stream(), nowhere}, launch.grid, arguments); });
}

nb::tuple tuple_of(const auto& counts) {
  return nb::make_tuple(counts[0], counts[1], counts[2]);
}

void bind_grid(nb::module_& module) {
  nb::class_<Grid>(module, "Grid", "How many cubes a launch runs, and how many units each has.")
      .def(
          "__init__",
          [](Grid* grid, nb::handle cubes, nb::handle units) {
            new (grid) Grid(extent_of(cubes, "cubes"), extent_of(units, "units"), nowhere);
          },
          "cubes"_a, "units"_a)
      .def_static(
          "covering",
          [](nb::handle work, nb::handle units) {
            return Grid::covering(extent_of(work, "work"), extent_of(units, "units"), nowhere);
          },
          "work"_a, "units"_a = 256, "Enough cubes to give each item of `work` a unit.")
      .def_static(
          "blocks",
          [](nb::handle work, nb::handle sides, u32 planes, u32 stages) {
            return Grid::blocks(extent_of(work, "work"), extent_of(sides, "sides"),
                                {planes, stages}, nowhere);
          },
          "work"_a, "sides"_a, nb::kw_only(), "planes"_a = 0, "stages"_a = 0,
          "For a kernel of blocks: one cube for each block of `work` that has these sides.")
      .def_prop_ro("cubes", [](const Grid& grid) { return tuple_of(grid.cubes()); })
      .def_prop_ro("units", [](const Grid& grid) { return tuple_of(grid.units()); })
      .def("__repr__", [](const Grid& grid) {
        const bool is_of_blocks = grid.units()[0] == 0;
        return format("<kiln.Grid of {} cubes of {}>", fmt::join(grid.cubes(), "x"),
                      is_of_blocks ? "blocks" : format("{} units", fmt::join(grid.units(), "x")));
      });
}

[[noreturn]] void refuse_without_grid(const LoadedKernel& kernel) {
  throw nb::type_error(format("launch it as {}[grid](arguments), with a kiln.Grid: "
                              "Grid.covering(work) for units, or Grid.blocks(work, block).",
                              kernel.name)
                           .c_str());
}

}  // namespace

std::string LoadedKernel::signature() const {
  std::vector<std::string> names(params.size());
  std::ranges::transform(params, names.begin(), [](const auto& each) { return to_string(each); });
  return format("{}({})", name, fmt::join(names, ", "));
}

void bind_kernels(nb::module_& module) {
  bind_grid(module);
  nb::class_<Launch>(module, "Launch", "A kernel with its grid.")
      .def("__call__", call, "arguments"_a, "lines"_a = nb::none(), "stream"_a = nb::none());
  nb::class_<LoadedKernel>(module, "Kernel", "Launch it as `kernel[grid](arguments)`.")
      .def_ro("name", &LoadedKernel::name)
      .def(
          "__getitem__",
          [](const LoadedKernel& kernel, const Grid& grid) { return Launch{kernel, grid}; },
          nb::keep_alive<0, 1>())
      .def("__getitem__",
           [](const LoadedKernel& kernel, nb::handle) { refuse_without_grid(kernel); })
      .def("__call__", [](const LoadedKernel& kernel, const nb::args&,
                          const nb::kwargs&) { refuse_without_grid(kernel); })
      .def("__repr__", [](const LoadedKernel& kernel) {
        return format("<kiln.Kernel {}>", kernel.signature());
      });
}

}  // namespace kiln::python
