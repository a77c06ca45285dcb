#include "runtime/matmul.hpp"

#include "base/error.hpp"

namespace frit::runtime {
namespace {

BlasMatrix last_two_axes(std::int64_t rows, std::int64_t columns, const Strides& strides) {
  const auto matrix = as_blas_matrix(rows, columns, strides[strides.size() - 2], strides.back());
  if (!matrix) internal_error("the library was given strides that it cannot read");
  return *matrix;
}

}  // namespace

std::optional<BlasMatrix> as_blas_matrix(std::int64_t rows, std::int64_t columns,
                                         std::int64_t row_stride, std::int64_t column_stride) {
  if ((column_stride == 1 || columns == 1) && (row_stride >= columns || rows == 1)) {
    return BlasMatrix{false, rows == 1 ? columns : row_stride};
  }
  if ((row_stride == 1 || rows == 1) && (column_stride >= rows || columns == 1)) {
    return BlasMatrix{true, columns == 1 ? rows : column_stride};
  }
  return std::nullopt;
}

BlasMatrix Matmul::left() const { return last_two_axes(rows, k, a); }
BlasMatrix Matmul::right() const { return last_two_axes(k, columns, b); }

std::int64_t Matmul::offset_of(std::int64_t position, const Strides& strides) const {
  std::int64_t offset = 0;
  for (std::size_t axis = batch.size(); axis-- > 0; position /= batch[axis]) {
    offset += position % batch[axis] * strides[axis];
  }
  return offset;
}

}  // namespace frit::runtime
