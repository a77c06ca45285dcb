#include "platform/lapack.hpp"

#include <vector>

namespace frit::platform {

Lapack open_lapack() {
  std::vector<std::string> folders;
  for (const std::string& packages : package_folders())
    folders.push_back(packages + "/scipy_openblas32/lib");
  try {
    return {Library::beside_frit("openblas/libscipy_openblas.so"), "scipy_"};
  } catch (const DeviceError&) {
    try {
      return {Library({"libscipy_openblas.so"}, {folders}), "scipy_"};
    } catch (const DeviceError&) {
      return {Library({"libopenblas.so.0", "liblapack.so.3", "Accelerate"},
                      {.after_system = {"/System/Library/Frameworks/Accelerate.framework"}})};
    }
  }
}

}  // namespace frit::platform
