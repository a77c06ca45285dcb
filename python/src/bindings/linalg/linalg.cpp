#include "frit/linalg.hpp"

#include <array>
#include <string_view>

#include "bindings/calls.hpp"

namespace frit::python {
namespace {

using TransLike = Hinted<"Literal[0, 1, 2, 'N', 'T', 'C']">;
using OrdLike = Hinted<"SupportsFloat | Literal['fro', 'nuc']">;

/// An instance of the named tuple of that name in `frit.linalg`.
template <Literal kName>
Returned<kName> linalg_result(const auto&... members) {
  static nb::handle type;  // Guarded by the GIL, and never released.
  if (!type) type = nb::getattr(nb::module_::import_("frit.linalg"), kName.characters).release();
  return {type(wrap(members)...)};
}

template <Literal kName>
Returned<kName> pair_result(const auto& pair) {
  const auto& [first, second] = pair;
  return linalg_result<kName>(first, second);
}

linalg::Trans to_trans(std::string_view op, nb::handle object) {
  using enum linalg::Trans;
  return choose<linalg::Trans>(op, "trans", nb::str(object),
                               {{"N", kNone},
                                {"T", kTranspose},
                                {"C", kAdjoint},
                                {"0", kNone},
                                {"1", kTranspose},
                                {"2", kAdjoint}});
}

linalg::Ord to_ord(std::string_view op, nb::handle object) {
  using enum linalg::NamedNorm;
  if (!PyUnicode_Check(object.ptr())) return to_double(op, object);
  return choose<linalg::NamedNorm>(op, "an ord that is no number", object,
                                   {{"fro", kFrobenius}, {"nuc", kNuclear}});
}

Tensor cross_along(const Tensor& a, const Tensor& b, std::int64_t axis) {
  return linalg::cross(a, b, {axis});
}

auto solve_with_triangle(TensorLike a, TensorLike b, TransLike trans, bool lower,
                         bool unit_diagonal) {
  constexpr std::string_view kOp = "solve_triangular";
  const std::array both{a.object, b.object};
  return wrap(linalg::solve_triangular(*TensorArgument(kOp, a, both), *TensorArgument(kOp, b, both),
                                       {to_trans(kOp, trans), lower, unit_diagonal}));
}

auto solve_with_factors(Hinted<"tuple[_TensorLike, _TensorLike]"> factors, TensorLike b,
                        TransLike trans) {
  constexpr std::string_view kOp = "lu_solve";
  if (!is_list_or_tuple(factors) || nb::len(factors.object) != 2) {
    fail<TypeError>("{}: expected the pair that lu_factor gives, as in lu_solve((lu, pivots), b).",
                    kOp);
  }
  const nb::tuple pair(factors.object);
  const std::array<nb::handle, 2> both{pair[0], b.object};
  const Tensor lu = to_tensor_among(kOp, both[0], both);
  return wrap(linalg::lu_solve({lu, to_indices(kOp, pair[1], lu.device())},
                               *TensorArgument(kOp, b, both), {to_trans(kOp, trans)}));
}

auto least_squares(const Tensor& a, const Tensor& b, std::optional<double> rcond) {
  const auto [solution, residuals, rank, values] = linalg::lstsq(a, b, {rcond});
  return linalg_result<"LstsqResult">(solution, residuals, rank, values);
}

void bind_with_tolerance(nb::module_& module, const char* name,
                         Tensor (*function)(const Tensor&, const linalg::RankOptions&),
                         const char* summary) {
  const auto convert_and_call = [name, function](TensorLike x, TensorLike rtol) {
    const std::array both{x.object, rtol.object};
    linalg::RankOptions options;
    if (is_plain_number(rtol)) {
      options.rtol = to_double(name, rtol);
    } else if (!rtol.object.is_none()) {
      options.rtol = to_tensor_among(name, rtol, both);
    }
    return wrap(function(*TensorArgument(name, x, both), options));
  };
  module.def(name, convert_and_call, nb::arg(), nb::kw_only(), "rtol"_a = nb::none(), summary);
}

void bind_matrix_products(nb::module_& module) {
  bind_call(module, "cross", "cross", cross_along, nb::arg(), nb::arg(), nb::kw_only(),
            "axis"_a = -1, "The cross product along an axis of extent 3. The others broadcast.");
  bind_call(module, "outer", "outer", linalg::outer, nb::arg(), nb::arg(),
            "Each element of one vector times each of another.");
  module.def(
      "diagonal",
      [](TensorLike x, Integer offset) {
        constexpr std::string_view kOp = "diagonal";
        return wrap(linalg::diagonal(*TensorArgument(kOp, x), {to_diagonal(kOp, offset)}));
      },
      nb::arg(), nb::kw_only(), "offset"_a = 0,
      "Each matrix's diagonal. A positive offset is above the main one.");
  bind_with_options<std::int64_t, std::optional<DType>>(
      module, "trace", linalg::trace, nb::arg(), nb::kw_only(), "offset"_a = 0,
      "dtype"_a = nb::none(), "The sum of each matrix's diagonal.");
  bind_op(module, "matrix_power", linalg::matrix_power, nb::arg(), "n"_a,
          "The product of n copies of a square matrix, or of its inverse if n is negative.");
  bind_op(module, "expm", linalg::expm, nb::arg(), "The matrix exponential.");
}

void bind_systems(nb::module_& module) {
  bind_call(module, "solve", "solve", linalg::solve, nb::arg(), nb::arg(),
            "For a and b, the x for which a @ x is b. Only a b with one axis is a vector.");
  bind_op(module, "inv", linalg::inv, nb::arg(), "The inverse.");
  module.def("solve_triangular", solve_with_triangle, nb::arg(), nb::arg(), nb::kw_only(),
             "trans"_a = 0, "lower"_a = false, "unit_diagonal"_a = false,
             "`solve` for the upper or the lower triangle of a matrix. With trans='T' or 'C', it\n"
             "is for that triangle's transpose or conjugate transpose.");
  module.def("lu_solve", solve_with_factors, nb::arg(), nb::arg(), nb::kw_only(), "trans"_a = 0,
             "`solve` for the matrix that has these results of `lu_factor`.");
  bind_call(module, "lstsq", "lstsq", least_squares, nb::arg(), nb::arg(), "rcond"_a = nb::none(),
            "For a and b, the shortest x among those that bring a @ x nearest to b. Singular\n"
            "values up to rcond times the largest count as zeros.");
  bind_with_tolerance(module, "pinv", linalg::pinv,
                      "The pseudo-inverse. Singular values up to rtol times the largest count as\n"
                      "zeros. By default it is the dtype's epsilon times the longer side.");
  bind_with_tolerance(module, "matrix_rank", linalg::matrix_rank,
                      "How many singular values are not zeros, by the rule of `pinv`.");
  bind_op(module, "det", linalg::det, nb::arg(), "The determinant.");
}

template <Literal kName, auto kFunction>
void bind_pair(nb::module_& module, const char* name, const char* summary) {
  const auto convert_and_call = [name](TensorLike x) {
    return pair_result<kName>(kFunction(*TensorArgument(name, x)));
  };
  module.def(name, convert_and_call, nb::arg(), summary);
}

auto factor_qr(TensorLike x, Hinted<"Literal['reduced', 'complete']"> mode) {
  using enum linalg::QRMode;
  return pair_result<"QRResult">(
      linalg::qr(*TensorArgument("qr", x),
                 {choose<linalg::QRMode>("qr", "mode", mode,
                                         {{"reduced", kReduced}, {"complete", kComplete}})}));
}

auto factor_svd(TensorLike x, bool full_matrices) {
  const auto [u, s, vh] = linalg::svd(*TensorArgument("svd", x), {full_matrices});
  return linalg_result<"SVDResult">(u, s, vh);
}

void bind_factorizations(nb::module_& module) {
  bind_with_options<bool>(module, "cholesky", linalg::cholesky, nb::arg(), nb::kw_only(),
                          "upper"_a = false,
                          "The lower triangular L for which L @ conj(L.mT) is a positive definite\n"
                          "matrix. It reads only the triangle that it gives.");
  bind_pair<"LUFactorResult", linalg::lu_factor>(
      module, "lu_factor", "The LU factorisation with partial pivoting, for `lu_solve`.");
  bind_pair<"SlogdetResult", linalg::slogdet>(
      module, "slogdet", "The determinant as a sign and a logarithm, which do not overflow.");
  module.def("qr", factor_qr, nb::arg(), nb::kw_only(), "mode"_a = "reduced",
             "Q with orthonormal columns and an upper triangular R, whose product is the matrix.");
  bind_pair<"EighResult", linalg::eigh>(
      module, "eigh",
      "A Hermitian matrix's eigenvalues and eigenvectors, from its lower triangle.");
  bind_op(module, "eigvalsh", linalg::eigvalsh, nb::arg(), "Only the eigenvalues of `eigh`.");
  bind_pair<"EigResult", linalg::eig>(
      module, "eig", "A square matrix's complex eigenvalues and eigenvectors, in no set order.");
  bind_op(module, "eigvals", linalg::eigvals, nb::arg(), "Only the eigenvalues of `eig`.");
  module.def("svd", factor_svd, nb::arg(), nb::kw_only(), "full_matrices"_a = true,
             "The singular value decomposition. Without full_matrices, U and Vh have only one\n"
             "vector for each value.");
  bind_op(module, "svdvals", linalg::svdvals, nb::arg(), "Only the singular values, descending.");
}

auto norm_of_matrices(TensorLike x, bool keepdims, OrdLike ord) {
  constexpr std::string_view kOp = "matrix_norm";
  linalg::MatrixNormOptions options{keepdims};
  if (!ord.object.is_none()) options.ord = to_ord(kOp, ord);
  return wrap(linalg::matrix_norm(*TensorArgument(kOp, x), options));
}

auto norm_of_either(TensorLike x, OrdLike ord, Integers axis, bool keepdims) {
  constexpr std::string_view kOp = "norm";
  return wrap(linalg::norm(*TensorArgument(kOp, x),
                           {unless_none<to_ord>(kOp, ord), to_axes(kOp, axis), keepdims}));
}

void bind_norms(nb::module_& module) {
  bind_with_options<Axes, bool, double>(
      module, "vector_norm", linalg::vector_norm, nb::arg(), nb::kw_only(), "axis"_a = nb::none(),
      "keepdims"_a = false, "ord"_a = 2,
      "sum(abs(x) ** ord) ** (1 / ord), with no overflow on the way. The infinities give the\n"
      "largest and the smallest size, and 0 counts what is not zero.");
  module.def("matrix_norm", norm_of_matrices, nb::arg(), nb::kw_only(), "keepdims"_a = false,
             "ord"_a.none() = "fro",
             "Each matrix's norm. 1, 2 and inf give the largest sum of a column, singular value\n"
             "and sum of a row, and their negatives the smallest. 'nuc' sums the singular values.");
  module.def(
      "norm", norm_of_either, nb::arg(), "ord"_a = nb::none(), "axis"_a = nb::none(),
      "keepdims"_a = false,
      "As NumPy's: `vector_norm` over one axis, and `matrix_norm` over two. Without ord, it\n"
      "is the root of the sum of squares over any axes.");
}

}  // namespace

void bind_linalg() {
  nb::module_ module = new_module("frit._linalg");
  bind_matrix_products(module);
  bind_systems(module);
  bind_factorizations(module);
  bind_norms(module);
}

}  // namespace frit::python
