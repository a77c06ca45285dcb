#include "support/support.hpp"

namespace frit::testing {
namespace {

TEST(Transposing, TilesCoverEveryElementOfEverySize) {
  const Configuration configuration({});
  for (const DType dtype : {uint8, int16, int32, int64}) {
    for (const auto& [rows, columns] : {std::pair{16, 16}, {17, 131}, {259, 19}, {530, 277}}) {
      const Tensor x = astype(reshape(arange(2 * rows * columns), {2, rows, columns}) % 251, dtype);
      eval(x);
      // A position and a second operand must move along with the tiles.
      const Tensor turned = matrix_transpose(x[{Slice{}, Slice{.step = -1}}]);
      const Tensor position = reshape(arange(columns * rows), {columns, rows});
      const std::vector<int> found = (turned + position - matrix_transpose(x)[0]).to_vector<int>();
      std::vector<int> expected;
      for (int i = 0; i < 2 * rows * columns; ++i) {
        const int row = i % rows;
        const int column = i / rows % columns;
        const int first = i - i % (rows * columns);
        expected.push_back((first + (rows - 1 - row) * columns + column) % 251 + (i - first) -
                           (row * columns + column) % 251);
      }
      EXPECT_EQ(found, expected) << dtype << ", " << rows << " by " << columns;
    }
  }
}

TEST(Transposing, ARowKernelGivesTheBitsOfAContiguousInput) {
  const Configuration configuration({});
  for (const Shape& shape : {Shape{16, 16}, Shape{3, 131, 17}, Shape{19, 259}, Shape{4100, 37}}) {
    const Tensor turned = matrix_transpose(normal(shape, 1)), contiguous = copy(turned);
    eval(contiguous);
    const ReduceOptions rows{.axis = -1, .keepdims = true};
    const Tensor total = sum(turned, {.axis = -1, .keepdims = true}),
                 share = turned / total + max(turned, rows);
    eval(total, share);
    expect_same(total, sum(contiguous, {.axis = -1, .keepdims = true}));
    expect_same(share, contiguous / total + max(contiguous, rows));
  }
}

}  // namespace
}  // namespace frit::testing
