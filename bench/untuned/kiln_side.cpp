#include "kiln_side.hpp"

#include <map>

#include "first/kernels.hpp"
#include "given/kernels.hpp"
#include "second/kernels.hpp"
#include "simt/port.hpp"

namespace bench::untuned {
namespace {

using namespace kiln;

/// An argument on the device.
struct Uploaded {
  /// A double holds every scalar of a case exactly.
  std::variant<double, Buffer<u8>> value;

  template <class T>
  T for_parameter(std::type_identity<Val<T>> /*parameter*/) const {
    return T(std::get<double>(value));
  }

  template <template <class, auto> class View, class T, auto Access>
  Buffer<T> for_parameter(std::type_identity<View<T, Access>> /*parameter*/) const {
    return bytes().as<T>();
  }

  const Buffer<u8>& bytes() const { return std::get<Buffer<u8>>(value); }
};

using Port = KernelPort<Uploaded, Contraction::off>;

// At namespace scope, where `kiln dump` finds the kernels.
const std::map<std::string, Port> ports = {
    Port::of("gemm", given::gemm),
    Port::of("atax_rows", given::atax_rows),
    Port::of("spmv_csr", given::spmv_csr),
    Port::of("hotspot", given::hotspot),
    Port::of("bitonic_step", given::bitonic_step),
    Port::of("kmeans_assign", given::kmeans_assign),
    Port::of("rgb_to_grey", given::rgb_to_grey),
    Port::of("stencil3d", given::stencil3d),
    Port::of("monte_carlo", given::monte_carlo),
    Port::of("ray_spheres", given::ray_spheres),
    Port::of("bfs_step", given::bfs_step),
    Port::of("blelloch_scan", given::blelloch_scan),
    Port::of("convolve", first::convolve),
    Port::of("resize_bilinear", first::resize_bilinear),
    Port::of("nv12_to_rgb", first::nv12_to_rgb),
    Port::of("sssp_relax", first::sssp_relax),
    Port::of("count_triangles", first::count_triangles),
    Port::of("lattice_boltzmann", first::lattice_boltzmann),
    Port::of("lennard_jones", first::lennard_jones),
    Port::of("game_of_life", first::game_of_life),
    Port::of("binomial_put", first::binomial_put),
    Port::of("bond_yield", first::bond_yield),
    Port::of("sha256", first::sha256),
    Port::of("hash_lookup", first::hash_lookup),
    Port::of("bayer_demosaic", second::bayer_demosaic),
    Port::of("hough_lines", second::hough_lines),
    Port::of("stereo_match", second::stereo_match),
    Port::of("colouring_round", second::colouring_round),
    Port::of("sddmm_residual", second::sddmm_residual),
    Port::of("random_walks", second::random_walks),
    Port::of("boris_push", second::boris_push),
    Port::of("euler_hll", second::euler_hll),
    Port::of("mortgage_value", second::mortgage_value),
    Port::of("crossover_backtest", second::crossover_backtest),
    Port::of("minhash", second::minhash),
    Port::of("blake2s_parents", second::blake2s_parents),
};

class KilnSide : public Side {
 public:
  KilnSide(const Device& device, const Work& work, Port::Launch launch)
      : device_(device),
        grid_(Grid::covering({work.units.x, work.units.y, work.units.z},
                             {work.cube.x, work.cube.y, work.cube.z})),
        launch_(std::move(launch)) {
    for (const Argument& argument : work.arguments) {
      arguments_.push_back(upload(argument));
    }
  }

  void run() override {
    launch_(device_, grid_, arguments_);
    device_.wait();
  }

  void read(std::size_t position, std::span<std::byte> destination) override {
    arguments_[position].bytes().read_bytes(destination);
  }

  void write(std::size_t position, std::span<const std::byte> source) override {
    arguments_[position].bytes().write_bytes(source);
    device_.wait();
  }

 private:
  Uploaded upload(const Argument& argument) {
    if (argument.role == Role::scalar) {
      return {std::visit([](const auto& values) { return double(values[0]); }, argument.data)};
    }
    Buffer<u8> buffer = device_.empty<u8>(std::ssize(argument.bytes()));
    buffer.write_bytes(argument.bytes());
    return {buffer};
  }

  Device device_;
  Grid grid_;
  Port::Launch launch_;
  std::vector<Uploaded> arguments_;
};

}  // namespace

std::unique_ptr<Side> make_kiln_side(const Device& device, const std::string& name,
                                     const Work& work, Checks checks) {
  const Port& found = ports.at(name);
  return std::make_unique<KilnSide>(device, work,
                                    checks == Checks::on ? found.checked : found.unchecked);
}

}  // namespace bench::untuned
