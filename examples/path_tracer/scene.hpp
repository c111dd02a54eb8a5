#pragma once

// Spheres, and the bounding volume hierarchy over them.

#include <kiln/vectors.hpp>
#include <vector>

namespace tracer {

using namespace kiln;
using Vector = Vec3<f32>;

enum Material : u8 { matte, metal, glass };

struct Sphere {
  Vector centre;
  f32 radius;
  Vector colour;
  i32 material;
};
KILN_STRUCT(Sphere, centre, radius, colour, material);

/// Nodes are listed depth first, so a ray needs no stack: it goes on to the next node if it meets
/// the box, and otherwise to `skip`.
struct Node {
  Vector low;
  Vector high;
  i32 skip;
  /// A leaf's sphere, or -1.
  i32 sphere;
};
KILN_STRUCT(Node, low, high, skip, sphere);

struct Scene {
  std::vector<Sphere> spheres;
  std::vector<Node> nodes;
};

/// Three large spheres among some hundreds of small ones. It is the same on every machine.
Scene make_scene();

}  // namespace tracer
