// A path tracer. Its picture has the same bits on the CPU at every width, and on CUDA.

#include <png.h>

#include <CLI/CLI.hpp>
#include <cstdio>

#include "kernels.hpp"

namespace {

using namespace tracer;

Camera camera_for(f32 aspect) {
  const Vector eye = {1.5f, 2.2f, 9};
  const Vector ahead = normalize(Vector{0, 0.6f, 0} - eye);
  const Vector right = normalize(cross(ahead, Vector{0, 1, 0}));
  const f32 half_height = 0.26f;
  return {eye, ahead, right * (half_height * aspect), cross(right, ahead) * half_height};
}

std::vector<Vec3<u8>> render(Index width, Index height, u32 samples) {
  const Device device = Device::open();
  const Scene scene = make_scene();
  const auto nodes = device.upload(scene.nodes);
  const auto spheres = device.upload(scene.spheres);
  const auto sums = device.upload(std::vector<Colour>(width * height));
  for (u32 sample = 0; sample < samples; ++sample) {
    add_sample.launch(device, Grid::covering({width, height}, {8, 8}), nodes, spheres,
                      camera_for(f32(width) / f32(height)), sample, Tensor(sums, {height, width}));
    device.wait();
    std::fprintf(stderr, "\r%u of %u samples on %s", sample + 1, samples, device.name().c_str());
  }
  std::fputc('\n', stderr);
  const auto bytes = device.empty<Vec3<u8>>(sums.size());
  develop.launch(device, Grid::covering(sums.size()), sums, f32(samples), bytes);
  return bytes.read();
}

void save(const std::vector<Vec3<u8>>& pixels, u32 width, u32 height, const std::string& path) {
  png_image image = {};
  image.version = PNG_IMAGE_VERSION;
  image.width = width;
  image.height = height;
  image.format = PNG_FORMAT_RGB;
  if (png_image_write_to_file(&image, path.c_str(), 0, pixels.data(), 0, nullptr) == 0) {
    throw std::runtime_error("cannot write " + path + ": " + image.message);
  }
}

}  // namespace

int main(int count, char** words) try {
  std::string path;
  u32 width = 640;
  u32 height = 320;
  u32 samples = 64;
  CLI::App command("Renders a scene of spheres on the default device.");
  command.add_option("file", path, "The PNG file to write")->required();
  command.add_option("--width", width, "In pixels")->check(CLI::Range(1, 16384));
  command.add_option("--height", height, "In pixels")->check(CLI::Range(1, 16384));
  command.add_option("--samples", samples, "Paths for each pixel")->check(CLI::Range(1, 1 << 20));
  CLI11_PARSE(command, count, words);
  save(render(width, height, samples), width, height, path);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "path_tracer: %s\n", error.what());
  return 1;
}
