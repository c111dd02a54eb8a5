#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace kiln::detail {

/// An ELF shared object from memory, opened by the system's loader.
class SharedObject {
 public:
  /// Throws DeviceError with the loader's reason.
  SharedObject(std::string_view image, const std::string& name);
  SharedObject(const SharedObject&) = delete;
  SharedObject& operator=(const SharedObject&) = delete;
  ~SharedObject();

  void* symbol(const std::string& name) const;

 private:
  void* handle_ = nullptr;
  std::shared_ptr<const void> open_file_;
};

}  // namespace kiln::detail
