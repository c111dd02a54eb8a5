#include "kiln_side.hpp"

#include <map>

#include "kernels.hpp"
#include "port.hpp"

namespace bench {
namespace {

using namespace kiln;

/// An argument on the device.
struct Uploaded {
  std::variant<f32, i32, AnyBuffer> value;

  template <class T>
  T for_parameter(std::type_identity<Val<T>> /*parameter*/) const {
    return std::get<T>(value);
  }

  template <class View>
  const AnyBuffer& for_parameter(std::type_identity<View> /*parameter*/) const {
    return std::get<AnyBuffer>(value);
  }
};

using Port = KernelPort<Uploaded, Contraction::on>;

// At namespace scope, where `kiln dump` finds the kernels.
const std::map<std::string, Port> ports = {
    Port::of("saxpy", simt::saxpy),
    Port::of("stencil", simt::stencil),
    Port::of("transpose", simt::transpose),
    Port::of("tree_sum", simt::tree_sum),
    Port::of("tiled_matmul", simt::tiled_matmul),
    Port::of("mandelbrot", simt::mandelbrot),
    Port::of("black_scholes", simt::black_scholes),
    Port::of("nbody", simt::nbody),
    Port::of("histogram", simt::histogram),
    Port::of("row_softmax", simt::row_softmax),
};

class KilnSide : public QueuingSide {
 public:
  KilnSide(const Device& device, const Case& work, Port::Launch launch)
      : device_(device),
        grid_({work.cubes[0], work.cubes[1]}, {work.units[0], work.units[1]}),
        launch_(std::move(launch)) {
    for (const Argument& argument : work.arguments) {
      std::visit([&](const auto& value) { upload(value); }, argument);
    }
  }

  void queue() override { launch_(device_, grid_, arguments_); }

  void run() override {
    queue();
    device_.wait();
  }

  void read(std::size_t position, std::span<std::byte> destination) override {
    std::get<AnyBuffer>(arguments_[position].value).read_bytes(destination);
  }

 private:
  template <class T>
  void upload(const T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      arguments_.push_back({value});
    } else {
      arguments_.push_back({device_.upload(value)});
    }
  }

  Device device_;
  Grid grid_;
  Port::Launch launch_;
  std::vector<Uploaded> arguments_;
};

}  // namespace

std::unique_ptr<QueuingSide> make_kiln_side(const Device& device, const Case& work, Checks checks) {
  const Port& found = ports.at(work.name);
  return std::make_unique<KilnSide>(device, work,
                                    checks == Checks::on ? found.checked : found.unchecked);
}

}  // namespace bench
