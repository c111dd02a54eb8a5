// Runs what nvcc made of simt.cu on the first CUDA device. SIMT_MODULE names the cubin or the PTX.
// It borrows Kiln's declarations of the Driver API, which a test checks against cuda.h, and nothing
// else of Kiln's runtime.

#include <dlfcn.h>
#include <fmt/core.h>

#include <fstream>
#include <sstream>

#include "core/settings.hpp"
#include "runner.hpp"
#include "runtime/drivers/cuda/api.hpp"

namespace bench {
namespace {

using namespace kiln::detail::cuda;

void require(Outcome outcome, std::string_view details = {}) {
  if (outcome.failed()) {
    throw std::runtime_error(fmt::format("{}. {}", load_api().describe(outcome), details));
  }
}

Ordinal first_device() {
  Ordinal device = 0;
  require(load_api().device_get(&device, 0));
  return device;
}

/// Such as "NVIDIA H100 PCIe, sm_90".
std::string describe_device() {
  const CudaApi& api = load_api();
  std::array<char, 256> model{};
  int major = 0;
  int minor = 0;
  require(api.device_name(model.data(), int(model.size()), first_device()));
  require(api.device_attribute(&major, attribute_major, first_device()));
  require(api.device_attribute(&minor, attribute_minor, first_device()));
  return fmt::format("{}, sm_{}{}", model.data(), major, minor);
}

std::string read_module() {
  const std::string path = kiln::setting("SIMT_MODULE").value_or("");
  std::ostringstream image;
  if (!(image << std::ifstream(path, std::ios::binary).rdbuf())) {
    throw std::runtime_error(
        fmt::format("cannot read '{}'. Set SIMT_MODULE to what nvcc made of simt.cu.", path));
  }
  return image.str();
}

/// The device with its context current and the module loaded, until the process ends.
struct Gpu {
  Gpu() {
    void* driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    wait.address = reinterpret_cast<decltype(wait.address)>(dlsym(driver, wait.symbol));
    if (wait.address == nullptr) {
      throw std::runtime_error(fmt::format("the driver lacks {}.", wait.symbol));
    }
    ContextHandle context = nullptr;
    require(api.context_retain(&context, first_device()));
    require(api.context_push(context));
    require(api.stream_create(&stream, stream_non_blocking));
    require(api.module_load(&kernels, image.c_str(), 0, nullptr, nullptr), image_advice);
  }

  static constexpr auto image_advice = "Is nvcc newer than the driver?";

  const CudaApi& api = load_api();
  /// Kiln waits through events, so its table lacks this.
  Function<StreamHandle> wait{"cuStreamSynchronize"};
  /// Kept, because the driver may load each kernel at its first use.
  std::string image = read_module();
  StreamHandle stream = nullptr;
  ModuleHandle kernels = nullptr;
};

class CudaSide : public Side {
 public:
  CudaSide(const Gpu& gpu, const Case& work)
      : gpu_(gpu), cubes_(work.cubes), units_(work.units), values_(work.arguments.size()) {
    require(gpu.api.module_function(&kernel_, gpu.kernels, work.name.c_str()), work.name);
    for (size_t position = 0; position < values_.size(); ++position) {
      std::visit([&](const auto& value) { pass(position, value); }, work.arguments[position]);
    }
    require(gpu.wait(gpu.stream));
  }
  CudaSide(const CudaSide&) = delete;
  CudaSide& operator=(const CudaSide&) = delete;

  ~CudaSide() override {
    for (const Value& value : values_) {
      if (const auto* address = std::get_if<Address>(&value)) {
        gpu_.api.release(*address);
      }
    }
  }

  void run() override {
    require(gpu_.api.launch(kernel_, cubes_[0], cubes_[1], 1, units_[0], units_[1], 1, 0,
                            gpu_.stream, parameters_.data(), nullptr));
    require(gpu_.wait(gpu_.stream));
  }

  void read(size_t position, std::span<std::byte> to) override {
    const Address from = std::get<Address>(values_[position]);
    require(gpu_.api.download(to.data(), from, to.size(), gpu_.stream));
    require(gpu_.wait(gpu_.stream));
  }

 private:
  using Value = std::variant<float, std::int32_t, Address>;

  template <class T>
  void pass(size_t position, const T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      parameters_.push_back(&values_[position].emplace<T>(value));
    } else {
      const size_t bytes = std::span(value).size_bytes();
      Address address = 0;
      require(gpu_.api.allocate(&address, bytes));
      parameters_.push_back(&values_[position].emplace<Address>(address));
      require(gpu_.api.upload(address, value.data(), bytes, gpu_.stream));
    }
  }

  const Gpu& gpu_;
  FunctionHandle kernel_ = nullptr;
  std::array<int, 2> cubes_;
  std::array<int, 2> units_;
  std::vector<Value> values_;
  /// Into `values_`.
  std::vector<void*> parameters_;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  using namespace bench;
  const Runner runner = {
      .description = "Checks and times the simt kernels that nvcc compiled into $SIMT_MODULE.",
      .device = describe_device,
      .make_side =
          [](const Case& work) {
            static const Gpu gpu;
            return std::make_unique<CudaSide>(gpu, work);
          },
  };
  return run_cases(runner, argc, argv);
}
