#include "accuracy/subject.hpp"

#include <exception>
#include <stdexcept>

#include "frit/frit.hpp"

namespace frit::accuracy {

std::vector<Tensor> Subject::operands_at(std::span<const Point> points) const {
  std::vector<Tensor> operands;
  for (int operand = 0; operand < (reference.is_unary() ? 1 : 2); ++operand) {
    std::vector<double> values;
    for (const Point& point : points) values.push_back(point[operand]);
    operands.push_back(astype(asarray(values), format.dtype));
  }
  eval(operands);
  return operands;
}

Tensor Subject::call(std::span<const Tensor> operands) const {
  std::vector<Operand> arguments(operands.begin(), operands.end());
  if (reference.parameter) arguments.emplace_back(*reference.parameter);
  Tensor result = op.call(arguments);
  if (result.dtype() != format.dtype) throw std::logic_error(reference.op + " changed the dtype");
  eval(result);
  return result;
}

Worst Subject::confirm(Point point, double result, double estimate) const {
  const auto exact = static_cast<long double>(reference.formula.exact(point[0], point[1]));
  const double error = UlpMeasure<long double>(format, reference.floor(point[0]))(result, exact);
  return {.error = error,
          .input = {point.begin(), point.begin() + (reference.is_unary() ? 1 : 2)},
          .doubt = error == estimate ? 0 : std::abs(error - estimate)};
}

Worst worst_of(std::int64_t count, const std::function<Worst(std::int64_t)>& part) {
  Worst worst;
  std::exception_ptr error;
#pragma omp parallel for schedule(dynamic)
  for (std::int64_t i = 0; i < count; ++i) {
    try {
      const Worst found = part(i);
#pragma omp critical
      worst.merge(found);
    } catch (...) {
#pragma omp critical
      error = std::current_exception();
    }
  }
  if (error) std::rethrow_exception(error);
  return worst;
}

}  // namespace frit::accuracy
