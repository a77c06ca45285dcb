#pragma once

// MPFR's numbers as values, so that a formula on them reads as one on doubles.

#include <mpfr.h>

namespace frit::accuracy {

/// A number with enough bits that its own error does not show.
class Exact {
 public:
  static constexpr mpfr_prec_t kPrecision = 128;

  Exact(double value = 0, mpfr_prec_t precision = kPrecision) {
    mpfr_init2(value_, precision);
    mpfr_set_d(value_, value, MPFR_RNDN);
  }
  Exact(const Exact& other) : Exact() { *this = other; }
  Exact& operator=(const Exact& other) {
    if (this != &other) mpfr_set(value_, other.value_, MPFR_RNDN);
    return *this;
  }
  ~Exact() { mpfr_clear(value_); }

  /// The result of one of MPFR's functions.
  template <typename Function, typename... Operands>
  static Exact of(Function function, const Operands&... operands) {
    Exact result;
    function(result.get(), operands.get()..., MPFR_RNDN);
    return result;
  }

  mpfr_ptr get() { return value_; }
  mpfr_srcptr get() const { return value_; }
  explicit operator double() const { return mpfr_get_d(value_, MPFR_RNDN); }
  explicit operator long double() const { return mpfr_get_ld(value_, MPFR_RNDN); }

 private:
  mpfr_t value_;
};

inline bool operator==(const Exact& a, const Exact& b) {
  return mpfr_equal_p(a.get(), b.get()) != 0;
}
inline bool operator>(const Exact& a, const Exact& b) {
  return mpfr_greater_p(a.get(), b.get()) != 0;
}
inline Exact operator-(const Exact& x) { return Exact::of(mpfr_neg, x); }
inline Exact operator+(const Exact& a, const Exact& b) { return Exact::of(mpfr_add, a, b); }
inline Exact operator-(const Exact& a, const Exact& b) { return Exact::of(mpfr_sub, a, b); }
inline Exact operator*(const Exact& a, const Exact& b) { return Exact::of(mpfr_mul, a, b); }
inline Exact operator/(const Exact& a, const Exact& b) { return Exact::of(mpfr_div, a, b); }

inline Exact copysign(const Exact& a, const Exact& b) { return Exact::of(mpfr_copysign, a, b); }
inline Exact atan2(const Exact& a, const Exact& b) { return Exact::of(mpfr_atan2, a, b); }
inline Exact hypot(const Exact& a, const Exact& b) { return Exact::of(mpfr_hypot, a, b); }
inline Exact pow(const Exact& a, const Exact& b) { return Exact::of(mpfr_pow, a, b); }
inline Exact floor(const Exact& x) { return Exact::of(mpfr_rint_floor, x); }
inline Exact rint(const Exact& x) { return Exact::of(mpfr_rint_roundeven, x); }
inline Exact abs(const Exact& x) { return Exact::of(mpfr_abs, x); }
inline Exact sqrt(const Exact& x) { return Exact::of(mpfr_sqrt, x); }
inline Exact cbrt(const Exact& x) { return Exact::of(mpfr_cbrt, x); }
inline Exact exp(const Exact& x) { return Exact::of(mpfr_exp, x); }
inline Exact exp2(const Exact& x) { return Exact::of(mpfr_exp2, x); }
inline Exact expm1(const Exact& x) { return Exact::of(mpfr_expm1, x); }
inline Exact log(const Exact& x) { return Exact::of(mpfr_log, x); }
inline Exact log2(const Exact& x) { return Exact::of(mpfr_log2, x); }
inline Exact log10(const Exact& x) { return Exact::of(mpfr_log10, x); }
inline Exact log1p(const Exact& x) { return Exact::of(mpfr_log1p, x); }
inline Exact sin(const Exact& x) { return Exact::of(mpfr_sin, x); }
inline Exact cos(const Exact& x) { return Exact::of(mpfr_cos, x); }
inline Exact tan(const Exact& x) { return Exact::of(mpfr_tan, x); }
inline Exact asin(const Exact& x) { return Exact::of(mpfr_asin, x); }
inline Exact acos(const Exact& x) { return Exact::of(mpfr_acos, x); }
inline Exact atan(const Exact& x) { return Exact::of(mpfr_atan, x); }
inline Exact sinh(const Exact& x) { return Exact::of(mpfr_sinh, x); }
inline Exact cosh(const Exact& x) { return Exact::of(mpfr_cosh, x); }
inline Exact tanh(const Exact& x) { return Exact::of(mpfr_tanh, x); }
inline Exact asinh(const Exact& x) { return Exact::of(mpfr_asinh, x); }
inline Exact acosh(const Exact& x) { return Exact::of(mpfr_acosh, x); }
inline Exact atanh(const Exact& x) { return Exact::of(mpfr_atanh, x); }
inline Exact erf(const Exact& x) { return Exact::of(mpfr_erf, x); }
inline Exact erfc(const Exact& x) { return Exact::of(mpfr_erfc, x); }

}  // namespace frit::accuracy
