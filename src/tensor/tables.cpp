#include "tensor/tables.hpp"

#include <algorithm>

#include "frit/evaluation.hpp"
#include "runtime/cache.hpp"
#include "tensor/internals.hpp"

namespace frit::tensor {
namespace {

// The few tables of one call stay however large they are, or each call would make them again.
constexpr std::size_t kTableBytes = 128 << 20, kFewestTables = 8, kMostTables = 1024;

runtime::Cache<Tensor>& tables() {
  static auto* const cache = new runtime::Cache<Tensor>(kTableBytes, [](const Tensor& x) {
    return std::clamp(static_cast<std::size_t>(node_of(x).bytes()), kTableBytes / kMostTables,
                      kTableBytes / kFewestTables);
  });
  return *cache;
}

}  // namespace

Tensor table(Key key, Device device, FunctionRef<Tensor()> make) {
  key.push_back(Internals::inside(device).serial);
  return *tables().get(key, [&] {
    const auto made = std::make_shared<Tensor>(make().to_device(device));
    eval(*made);
    return made;
  });
}

void forget_tables() { tables().clear(); }

}  // namespace frit::tensor
