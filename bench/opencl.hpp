#pragma once

// Runs OpenCL C on the first CPU device that the loader offers. OCL_ICD_VENDORS chooses the
// runtime. Every call waits for its work, and throws if it fails.

#include <CL/opencl.hpp>
#include <span>
#include <string>
#include <vector>

namespace bench {

/// The runtime's version and its number of threads.
std::string describe_opencl();

/// A kernel with its arguments on the device.
class OpenClLaunch {
 public:
  /// A process builds each source file once.
  OpenClLaunch(const std::string& source_path, const std::string& kernel, const cl::NDRange& global,
               const cl::NDRange& local);

  /// Each of these sets the next argument.
  void pass_scalar(std::span<const std::byte> value);
  void pass_buffer(std::span<const std::byte> contents);

  void run();
  void read(std::size_t position, std::span<std::byte> destination);
  void write(std::size_t position, std::span<const std::byte> source);

 private:
  cl::Kernel kernel_;
  cl::NDRange global_;
  cl::NDRange local_;
  /// By position; empty for a scalar.
  std::vector<cl::Buffer> buffers_;
};

}  // namespace bench
