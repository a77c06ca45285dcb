// A Jacobian is a linear map's values on a basis. The function is called outside `vmap`, so it may
// read its arguments, and its random draws are the same for all of the basis.

#include "frit/jacobians.hpp"

#include <string_view>

#include "autodiff/linearize.hpp"
#include "frit/creation.hpp"
#include "frit/elementwise.hpp"
#include "frit/views.hpp"
#include "ops/shared.hpp"

namespace frit::detail {
namespace {

std::string_view transform_of(Mode mode) { return mode == Mode::kForward ? "jacfwd" : "jacrev"; }

/// A basis of real directions is enough only for real tensors, or a holomorphic function.
void check_kinds(Mode mode, std::string_view what, const Tensors& tensors, bool has_basis,
                 bool holomorphic) {
  for (const Tensor& x : tensors) {
    if (!is_inexact(x.dtype())) {
      fail<TypeError>("{}: {} is {}, which has no derivative. Convert it with astype.",
                      transform_of(mode), what, x.dtype());
    }
    if (holomorphic && !is_complex(x.dtype()))
      fail<TypeError>("{}: {} is {}, but holomorphic is set.", transform_of(mode), what, x.dtype());
    if (has_basis && !holomorphic && is_complex(x.dtype())) {
      fail<TypeError>("{}: {} is complex. Set holomorphic, or split it into its real parts.",
                      transform_of(mode), what);
    }
  }
}

/// For each of `spaces`, the map's results for all of its unit vectors, with its axes first.
std::vector<Tensors> on_each_basis(const FlatFunction& linear, const Tensors& spaces) {
  if (spaces.empty()) return {};
  std::int64_t total = 0, start = 0;
  for (const Tensor& x : spaces) total += x.size();
  Tensors basis;
  for (const Tensor& x : spaces) {
    basis.push_back(reshape(eye(total, x.size(), {-start, x.dtype(), x.device()}),
                            replace_axes(x.shape(), 0, 0, {total})));
    start += x.size();
  }
  const auto mapped = [&](const Tensors& units) {
    const Tensors results = linear(units);
    return std::pair(results, AxisList(results.size(), 0));
  };
  const Tensors all = flat_vmap(mapped, basis, AxisList(basis.size(), 0));
  std::vector<Tensors> parts;
  start = 0;
  for (const Tensor& x : spaces) {
    Tensors& own = parts.emplace_back();
    for (const Tensor& y : all)
      own.push_back(
          reshape(narrow(y, 0, start, x.size()), replace_axes(y.shape(), 0, 1, x.shape())));
    start += x.size();
  }
  return parts;
}

}  // namespace

std::vector<Tensors> flat_jacobian(Mode mode, const FlatFunction& f, const Tensors& inputs,
                                   bool holomorphic) {
  const bool is_forward = mode == Mode::kForward;
  check_kinds(mode, "an argument to differentiate by", inputs, is_forward, holomorphic);
  const auto [results, linear] =
      is_forward ? autodiff::linearize(transform_of(mode), f, inputs) : flat_vjp(f, inputs);
  check_kinds(mode, "a result", results, !is_forward, holomorphic);
  const std::vector<Tensors> found = on_each_basis(linear, is_forward ? inputs : results);
  std::vector<Tensors> blocks(results.size());
  for (std::size_t row = 0; row < results.size(); ++row) {
    for (std::size_t column = 0; column < inputs.size(); ++column) {
      if (is_forward) {
        const std::int64_t own = results[row].ndim();
        blocks[row].push_back(
            moveaxis(found[column][row], ops::count_from(-own, own), ops::count_from(0, own)));
      } else {
        // A pullback multiplies by the derivative's conjugate.
        blocks[row].push_back(holomorphic ? conj(found[row][column]) : found[row][column]);
      }
    }
  }
  return blocks;
}

void throw_bad_jacobian_argument(Mode mode, int argnum) {
  fail<TypeError>(
      "{}: argnums is {}, but must name a tensor, or the first argument if that is a tree.",
      transform_of(mode), argnum);
}

}  // namespace frit::detail
