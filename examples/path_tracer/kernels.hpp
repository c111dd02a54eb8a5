#pragma once

// The path tracer's device code: one unit follows the light of one pixel.

#include <kiln/kernels/random.hpp>
#include <numbers>

#include "scene.hpp"

namespace tracer {

using Colour = Vec3<f32>;

struct Ray {
  Vector from;
  /// Of length 1.
  Vector heading;
};
KILN_STRUCT(Ray, from, heading);

struct Hit {
  f32 distance;
  /// -1 for the sky.
  i32 sphere;
};
KILN_STRUCT(Hit, distance, sphere);

/// `right` and `up` reach from the picture's middle to its edges.
struct Camera {
  Vector eye;
  Vector ahead;
  Vector right;
  Vector up;
};
KILN_STRUCT(Camera, eye, ahead, right, up);

inline constexpr int most_bounces = 12;
/// A ray ignores what is nearer than this, such as the surface that it leaves.
inline constexpr f32 nearest_hit = 2e-3f;

inline Val<bool> meets_box(const Val<Ray>& ray, const Val<Vector>& reciprocal,
                           const Val<Node>& node, const Val<f32>& within) {
  const auto at_low = (node.low - ray.from) * reciprocal;
  const auto at_high = (node.high - ray.from) * reciprocal;
  const auto enters = min(at_low, at_high);
  const auto leaves = max(at_low, at_high);
  return max(max(enters.x, enters.y), max(enters.z, 0)) <=
         min(min(leaves.x, leaves.y), min(leaves.z, within));
}

/// How far the ray goes to the sphere's surface. It is NaN or negative if it never does.
inline Val<f32> distance_to(const Val<Ray>& ray, const Val<Sphere>& sphere) {
  const auto to_centre = sphere.centre - ray.from;
  const auto along = dot(to_centre, ray.heading);
  const auto aside = to_centre - along * ray.heading;
  const auto half_chord = sqrt(sphere.radius * sphere.radius - dot(aside, aside));
  return select(along - half_chord > nearest_hit, along - half_chord, along + half_chord);
}

inline Val<Hit> first_hit(const Val<Ray>& ray, const In<Node>& nodes, const In<Sphere>& spheres) {
  const auto reciprocal = 1 / ray.heading;
  Var<Hit> hit = Hit{1e30f, -1};
  Var<i32> at = 0;
  const auto visit = [&] {
    const Val<Node> node = nodes[at];
    const auto is_met = meets_box(ray, reciprocal, node, hit.distance);
    if_(is_met && node.sphere >= 0, [&] {
      const auto distance = distance_to(ray, spheres[node.sphere]);
      if_(distance > nearest_hit && distance < hit.distance,
          [&] { hit = {distance, node.sphere}; });
    });
    at = select(is_met, at + 1, node.skip);
  };
  while_([&] { return at < nodes.size(); }, visit);
  return hit;
}

/// Four numbers in [0, 1), which depend on the arguments alone.
inline Val<Line<f32, 4>> draw(const Val<u32>& pixel, const Val<u32>& sample, const Val<u32>& step) {
  return cast<f32>(kernels::philox(make_line(pixel, sample, step, 0), 0) >> 8) / (1 << 24);
}

/// A point of the unit sphere, uniformly.
inline Val<Vector> any_direction(const Val<Line<f32, 4>>& random) {
  const auto height = 2 * random[0] - 1;
  const auto around = polar(sqrt(1 - height * height), 2 * std::numbers::pi * random[1]);
  return {around.re, around.im, height};
}

/// Where light goes on from a surface whose outward normal is given.
inline Val<Vector> scatter(const Val<Vector>& heading, const Val<Vector>& outward,
                           const Val<i32>& material, const Val<Line<f32, 4>>& random) {
  const auto enters = dot(heading, outward) < 0;
  const auto normal = select(enters, outward, -outward);
  const auto cosine = -dot(heading, normal);
  Var<Vector> next = heading + 2 * cosine * normal;
  const auto refract = [&] {
    // Snell's law, and Schlick's approximation of the share that is reflected.
    const auto ratio = select(enters, 1 / 1.5f, 1.5f);
    const auto squared = 1 - ratio * ratio * (1 - cosine * cosine);
    const auto reflected = 0.04f + 0.96f * pow(1 - cosine, 5);
    if_(squared > 0 && random[2] > reflected,
        [&] { next = ratio * heading + (ratio * cosine - sqrt(squared)) * normal; });
  };
  switch_(material)
      .case_(i32(matte), [&] { next = normal + 0.999f * any_direction(random); })
      .case_(i32(glass), refract);
  return normalize(next);
}

inline Val<Colour> sky(const Val<Vector>& heading) {
  const auto to_sun = max(dot(heading, normalize(Vector{-1, 1, 0.6f})), 0);
  return Colour{0.75f, 0.75f, 0.8f} - heading.y * Colour{0.5f, 0.35f, 0.1f} +
         pow(to_sun, 24) * Colour{7, 6, 4.5f};
}

/// Adds the light of one more path to each pixel's sum.
inline const auto add_sample =
    kernel("add_sample", [](In<Node> nodes, In<Sphere> spheres, Val<Camera> camera, Val<u32> sample,
                            TensorInOut<Colour> sums) {
      const auto row = absolute_pos_y();
      const auto column = absolute_pos_x();
      if_(row >= sums.extent(0) || column >= sums.extent(1), [] { exit_unit(); });
      const auto pixel = cast<u32>(row * sums.extent(1) + column);
      const auto jitter = draw(pixel, sample, 0);
      const auto across = 2 * (cast<f32>(column) + jitter[0]) / cast<f32>(sums.extent(1)) - 1;
      const auto down = 2 * (cast<f32>(row) + jitter[1]) / cast<f32>(sums.extent(0)) - 1;

      Var<Ray> ray =
          Val<Ray>{camera.eye, normalize(camera.ahead + across * camera.right - down * camera.up)};
      Var<Colour> filter = Colour{1, 1, 1};
      for (auto bounce : range(Val<u32>(most_bounces))) {
        const auto hit = first_hit(ray, nodes, spheres);
        if_(hit.sphere < 0, [&] {
          sums[{row, column}] += filter * sky(ray.heading);
          break_(bounce);
        });
        const Val<Sphere> sphere = spheres[hit.sphere];
        const auto point = ray.from + hit.distance * ray.heading;
        filter *= sphere.colour;
        ray = {point, scatter(ray.heading, normalize(point - sphere.centre), sphere.material,
                              draw(pixel, sample, bounce + 1))};
      }
    });

/// Makes bytes of the mean light, with a gamma of 2.2.
inline const auto develop = kernel("develop", [](In<Colour> sums, Val<f32> samples,
                                                 Out<Vec3<u8>> bytes) {
  const auto i = absolute_pos();
  if_(i < sums.size(), [&] { bytes[i] = cast<u8>(255 * pow(sums[i] / samples, 1 / 2.2f) + 0.5f); });
});

}  // namespace tracer
