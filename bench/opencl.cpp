#include "opencl.hpp"

#include <fmt/core.h>

#include <fstream>
#include <map>

namespace bench {
namespace {

void require(cl_int status, std::string_view action) {
  if (status != CL_SUCCESS) {
    throw std::runtime_error(fmt::format("OpenCL could not {}: error {}.", action, status));
  }
}

/// Constructs an OpenCL object, or throws.
template <class Object, class... Arguments>
Object create(std::string_view what, const Arguments&... arguments) {
  cl_int status = CL_SUCCESS;
  Object object(arguments..., &status);
  require(status, fmt::format("make {}", what));
  return object;
}

cl::Device first_cpu() {
  std::vector<cl::Platform> platforms;
  require(cl::Platform::get(&platforms), "find a runtime");
  for (const cl::Platform& platform : platforms) {
    std::vector<cl::Device> devices;
    if (platform.getDevices(CL_DEVICE_TYPE_CPU, &devices) == CL_SUCCESS && !devices.empty()) {
      return devices.front();
    }
  }
  throw std::runtime_error("no OpenCL runtime offers a CPU device.");
}

/// What all the launches of a process share.
struct Runtime {
  cl::Device device = first_cpu();
  cl::Context context = create<cl::Context>("a context", device, nullptr, nullptr, nullptr);
  cl::CommandQueue queue =
      create<cl::CommandQueue>("a queue", context, device, cl::QueueProperties::None);
  /// By the path of the source.
  std::map<std::string, cl::Program> programs;
};

Runtime& runtime() {
  // Never destroyed, since OpenCL may be unloaded first.
  static auto* const shared = new Runtime;
  return *shared;
}

const cl::Program& program_of(const std::string& path) {
  if (const auto found = runtime().programs.find(path); found != runtime().programs.end()) {
    return found->second;
  }
  std::string source;
  if (!std::getline(std::ifstream(path), source, '\0')) {
    throw std::runtime_error(fmt::format("cannot read {}.", path));
  }
  const auto program = create<cl::Program>("a program", runtime().context, source, false);
  if (program.build() != CL_SUCCESS) {
    throw std::runtime_error(
        fmt::format("OpenCL could not build {}:\n{}", path,
                    program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(runtime().device)));
  }
  return runtime().programs[path] = program;
}

}  // namespace

std::string describe_opencl() {
  const cl::Device device = first_cpu();
  return fmt::format("version {}, {} threads", device.getInfo<CL_DRIVER_VERSION>(),
                     device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>());
}

OpenClLaunch::OpenClLaunch(const std::string& source_path, const std::string& kernel,
                           const cl::NDRange& global, const cl::NDRange& local)
    : kernel_(create<cl::Kernel>("a kernel", program_of(source_path), kernel.c_str())),
      global_(global),
      local_(local) {}

void OpenClLaunch::pass_scalar(std::span<const std::byte> value) {
  require(kernel_.setArg(buffers_.size(), value.size(), value.data()), "pass a scalar");
  buffers_.emplace_back();
}

void OpenClLaunch::pass_buffer(std::span<const std::byte> contents) {
  const std::size_t position = buffers_.size();
  buffers_.push_back(create<cl::Buffer>("a buffer", runtime().context, CL_MEM_READ_WRITE,
                                        contents.size(), nullptr));
  write(position, contents);
  require(kernel_.setArg(position, buffers_.back()), "pass a buffer");
}

void OpenClLaunch::run() {
  require(runtime().queue.enqueueNDRangeKernel(kernel_, cl::NullRange, global_, local_), "launch");
  require(runtime().queue.finish(), "finish a launch");
}

void OpenClLaunch::read(std::size_t position, std::span<std::byte> destination) {
  require(runtime().queue.enqueueReadBuffer(buffers_[position], CL_TRUE, 0, destination.size(),
                                            destination.data()),
          "read a buffer");
}

void OpenClLaunch::write(std::size_t position, std::span<const std::byte> source) {
  require(runtime().queue.enqueueWriteBuffer(buffers_[position], CL_TRUE, 0, source.size(),
                                             source.data()),
          "fill a buffer");
  // A blocking write promises only that the source may be reused.
  require(runtime().queue.finish(), "finish a copy");
}

}  // namespace bench
