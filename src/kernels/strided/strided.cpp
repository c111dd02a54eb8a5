#include "kernels/strided/strided.hpp"

#include "kernels/sizes.hpp"
#include "kiln/blocks.hpp"

namespace kiln::kernels {
namespace {

using StoredLine = Lines<Any<7>, 7>;

constexpr Index usual_cube = 256;

Val<Index> in_lines(const Val<Index>& address, size_t width) {
  return address >> std::countr_zero(width);
}

/// Booleans cannot be reinterpreted, and are never in lines.
InOut<StoredLine> lines_of(const InOut<Any<7>>& storage) {
  return line_width<StoredLine>() == 1 ? InOut<StoredLine>(storage.handle())
                                       : storage.as<StoredLine>();
}

}  // namespace

Val<Index> Strided::blocks(int inner) const {
  Var<Index> count = 1;
  for (int axis = 0; axis < rank() - inner; ++axis) {
    count *= tensor_.extent(axis);
  }
  return count;
}

Val<Index> Strided::start(const Val<Index>& block, int inner) const {
  Var<Index> address = tensor_.offset();
  Var<Index> rest = block;
  for (int axis = rank() - inner - 1; axis > 0; --axis) {
    address += rest % tensor_.extent(axis) * tensor_.stride(axis);
    rest /= tensor_.extent(axis);
  }
  return rank() > inner ? address + rest * tensor_.stride(0) : Val<Index>(address);
}

std::vector<Val<Index>> Strided::origin(const Val<Index>& block,
                                        const std::vector<Val<Index>>& within) const {
  std::vector<Val<Index>> reversed(within.rbegin(), within.rend());
  Var<Index> rest = block;
  for (int axis = rank() - int(within.size()) - 1; axis >= 0; --axis) {
    reversed.push_back(axis == 0 ? Val<Index>(rest) : rest % tensor_.extent(axis));
    rest /= tensor_.extent(axis);
  }
  return {reversed.rbegin(), reversed.rend()};
}

Numbers Strided::load(const Val<Index>& address, int width, const Inside& inside) const {
  const Choice<StoredLine> stored(line_of(type_, width));
  const auto read = [&] {
    return Val<StoredLine>(lines_of(tensor_.storage())[in_lines(address, width)]);
  };
  const Val<StoredLine> line =
      inside ? select(*inside, read, Val<StoredLine>(cast<Stored>(Val<u32>(0)))) : read();
  Numbers numbers;
  for (int lane = 0; lane < width; ++lane) {
    numbers.push_back(cast<Working>(line[lane]));
  }
  return numbers;
}

Block<Working> Strided::load_block(const std::vector<Val<Index>>& origin,
                                   const std::vector<Index>& shape) const {
  const Choice<Stored> stored({type_});
  return cast<Working>(tensor_.load(origin, shape, cast<Stored>(Val<u32>(0))));
}

void Strided::store_block(const std::vector<Val<Index>>& origin,
                          const Block<Working>& block) const {
  const Choice<Stored> stored({type_});
  tensor_.store(origin, cast<Stored>(block));
}

Val<Index> Strided::load_index(const Val<Index>& address) const {
  const Choice<Stored> stored({type_});
  return cast<Index>(Val<Stored>(tensor_.storage()[address]));
}

void Strided::store(const Val<Index>& address, const Numbers& numbers, const Inside& inside) const {
  const Choice<StoredLine> stored(line_of(type_, std::ssize(numbers)));
  Var<StoredLine> line = cast<Stored>(numbers[0]);
  for (int lane = 1; lane < std::ssize(numbers); ++lane) {
    line = with_lane(line, lane, cast<Stored>(numbers[lane]));
  }
  const auto write = [&] { lines_of(tensor_.storage())[in_lines(address, numbers.size())] = line; };
  if (inside) {
    if_(*inside, write);
  } else {
    write();
  }
}

void Strided::store_index(const Val<Index>& address, const Val<Index>& index) const {
  const Choice<Stored> stored({type_});
  tensor_.storage()[address] = cast<Stored>(index);
}

Grid TeamLayout::grid(Index teams, const Target& target) const {
  const Index wanted = team_size == 1 ? usual_cube : team_size * sizes_for(target).elements.planes;
  const Index cube = std::min<Index>(wanted, target.max_cube_dim);
  return {divide_up(teams, cube / team_size), cube};
}

Val<Index> TeamLayout::team_index() const {
  return cube_dim_x() == team_size
             ? cube_pos_x()
             : cube_pos_x() * (cube_dim_x() / team_size) + unit_pos_x() / team_size;
}

Team TeamLayout::team() const {
  return {cube_dim_x() == team_size ? unit_pos_x() : unit_pos_x() % team_size, team_size};
}

Scalar widened(Scalar type) {
  if (bytes_of(type) == 8) {
    return type;
  }
  return type >= Scalar::f32 ? Scalar::f32 : is_signed_integer(type) ? Scalar::i32 : Scalar::u32;
}

bool widens(Scalar from, Scalar to) {
  if (from >= Scalar::f32) {
    return from == to || to == Scalar::f64 || (to == Scalar::f32 && from != Scalar::f64);
  }
  return from == to ||
         (is_whole_number(from) && is_whole_number(to) && bytes_of(from) < bytes_of(to) &&
          (is_signed_integer(to) || !is_signed_integer(from)));
}

bool is_real(Scalar type) {
  return type >= Scalar::f32 && bytes_of(type) > 1;
}

}  // namespace kiln::kernels
