// Compiled kernels round to bfloat16 without a test for NaN where they can prove that none is
// needed.

#include <bit>
#include <cmath>

#include "support/support.hpp"

namespace frit::testing {
namespace {

TEST(RoundingToBfloat16, KeepsANanWhoseBitsAreAllSet) {
  const Configuration configuration({.jit = runtime::Jit::kAlways});
  const Tensor wide = copy_from(memory_of(bitcast(full({100}, -1, {.dtype = int32}), float32)));
  const Tensor narrow = copy_from(memory_of(bitcast(full({100}, -1, {.dtype = int16}), bfloat16)));
  const Tensor ones = copy_from(memory_of(full({100}, 1, {.dtype = bfloat16})));
  const auto number = std::bit_cast<double>(~std::uint64_t{0});
  for (const Tensor& result :
       {narrow * ones + ones, sqrt(-narrow) / 3, ones * number, number - ones,
        astype(wide + 1, bfloat16), astype(ones * wide, bfloat16)}) {
    for (const float each : astype(result, float32).to_vector<float>())
      ASSERT_TRUE(std::isnan(each));
  }
}

}  // namespace
}  // namespace frit::testing
