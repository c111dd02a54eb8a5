#include "scene.hpp"

#include <algorithm>
#include <array>
#include <random>
#include <span>

namespace tracer {
namespace {

constexpr std::array axes = {&Vector::x, &Vector::y, &Vector::z};

std::vector<Sphere> make_spheres() {
  const std::vector<Sphere> large = {{{0, 1, 0}, 1, {1, 1, 1}, glass},
                                     {{-2.6f, 1, -1}, 1, {0.75f, 0.25f, 0.1f}, matte},
                                     {{2.6f, 1, -1}, 1, {0.85f, 0.75f, 0.55f}, metal}};
  std::vector<Sphere> all = large;
  all.push_back({{0, -500, 0}, 500, {0.55f, 0.52f, 0.48f}, matte});
  // The standard fixes this generator's numbers, but not those of its distributions.
  std::mt19937 generator(1);  // NOLINT(bugprone-random-generator-seed)
  const auto random = [&] { return f32(generator() >> 8) / (1 << 24); };
  // A spiral, as of a sunflower's seeds. Each turn is a product, so that no library's sine is used.
  const Complex<f32> golden_angle = {-0.7373689f, 0.6754903f};
  Complex<f32> heading = {1, 0};
  for (int seed = 1; seed <= 400; ++seed) {
    heading *= golden_angle;
    const Complex<f32> at = heading * (0.55f * std::sqrt(f32(seed)));
    const f32 radius = 0.12f + 0.13f * random();
    const Vector centre = {at.re, radius - norm(at) / 1000, at.im};
    const Vector colour = {0.5f + 0.45f * random(), 0.15f + 0.5f * random(), 0.6f * random()};
    const Material material = seed % 11 == 0 ? glass : seed % 4 == 0 ? metal : matte;
    if (std::ranges::all_of(large, [&](auto& big) { return length(big.centre - centre) > 1.3f; })) {
      all.push_back({centre, radius, material == glass ? Vector{1, 1, 1} : colour, material});
    }
  }
  return all;
}

/// Adds the nodes over `spheres`, which start at `first`, halving them along the box's longest
/// side.
void add_nodes(std::span<Sphere> spheres, i32 first, std::vector<Node>& nodes) {
  Node node = {spheres[0].centre, spheres[0].centre, 0, spheres.size() == 1 ? first : -1};
  for (const Sphere& sphere : spheres) {
    for (const auto axis : axes) {
      node.low.*axis = std::min(node.low.*axis, sphere.centre.*axis - sphere.radius);
      node.high.*axis = std::max(node.high.*axis, sphere.centre.*axis + sphere.radius);
    }
  }
  const size_t own = nodes.size();
  nodes.push_back(node);
  if (const size_t half = spheres.size() / 2; half > 0) {
    const Vector sides = node.high - node.low;
    const auto longest = std::ranges::max(axes, {}, [&](auto axis) { return sides.*axis; });
    std::ranges::stable_sort(spheres, {}, [&](const Sphere& one) { return one.centre.*longest; });
    add_nodes(spheres.first(half), first, nodes);
    add_nodes(spheres.subspan(half), first + i32(half), nodes);
  }
  nodes[own].skip = i32(nodes.size());
}

}  // namespace

Scene make_scene() {
  Scene scene = {make_spheres(), {}};
  add_nodes(scene.spheres, 0, scene.nodes);
  return scene;
}

}  // namespace tracer
