#include "base/dtype.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <limits>
#include <ostream>
#include <utility>

#include "base/half.hpp"

static_assert(std::endian::native == std::endian::little, "Bits keeps a value in its low bytes");

namespace frit {
namespace {

enum class Kind : std::uint8_t { kBool, kSigned, kUnsigned, kFloating, kComplex };

struct Traits {
  DType dtype;
  std::string_view name;
  std::size_t size;
  Kind kind;
};

constexpr std::array kTraits{
    Traits{bool_, "bool", 1, Kind::kBool},
    Traits{int8, "int8", 1, Kind::kSigned},
    Traits{int16, "int16", 2, Kind::kSigned},
    Traits{int32, "int32", 4, Kind::kSigned},
    Traits{int64, "int64", 8, Kind::kSigned},
    Traits{uint8, "uint8", 1, Kind::kUnsigned},
    Traits{uint16, "uint16", 2, Kind::kUnsigned},
    Traits{uint32, "uint32", 4, Kind::kUnsigned},
    Traits{uint64, "uint64", 8, Kind::kUnsigned},
    Traits{float16, "float16", 2, Kind::kFloating},
    Traits{bfloat16, "bfloat16", 2, Kind::kFloating},
    Traits{float32, "float32", 4, Kind::kFloating},
    Traits{float64, "float64", 8, Kind::kFloating},
    Traits{complex64, "complex64", 8, Kind::kComplex},
    Traits{complex128, "complex128", 16, Kind::kComplex},
};

constexpr auto kAll = [] {
  std::array<DType, kTraits.size()> all{};
  std::ranges::transform(kTraits, all.begin(), &Traits::dtype);
  return all;
}();
static_assert(std::ranges::is_sorted(kAll), "kTraits is indexed by dtype");

const Traits& traits(DType dtype) { return kTraits[static_cast<std::size_t>(dtype)]; }

DType find(Kind kind, std::size_t size) {
  for (const Traits& each : kTraits) {
    if (each.kind == kind && each.size == size) return each.dtype;
  }
  internal_error("no dtype of that kind and size");
}

/// Collapses the low bits that a double would lose into a sticky bit. Rounding them away could turn
/// a near tie between two half-precision numbers into an exact one.
Scalar without_false_tie(Scalar scalar) {
  constexpr std::uint64_t kLowest = 0x7ff;
  if (!is_integer(scalar.held_as()) || std::abs(scalar.as<double>()) < 0x1p53) return scalar;
  const auto bits = scalar.as<std::uint64_t>();
  return decode((bits | ((bits & kLowest) + kLowest)) & ~kLowest, scalar.held_as());
}

}  // namespace

std::span<const DType> all_dtypes() { return kAll; }
std::string_view name_of(DType dtype) { return traits(dtype).name; }
std::size_t size_of(DType dtype) { return traits(dtype).size; }
bool is_floating(DType dtype) { return traits(dtype).kind == Kind::kFloating; }
bool is_complex(DType dtype) { return traits(dtype).kind == Kind::kComplex; }
bool is_signed_integer(DType dtype) { return traits(dtype).kind == Kind::kSigned; }
bool is_integer(DType dtype) { return rank_of_kind(dtype) == 1; }
int rank_of_kind(DType dtype) {
  constexpr std::array kRanks{0, 1, 1, 2, 3};
  return kRanks[static_cast<std::size_t>(traits(dtype).kind)];
}

DType signed_of_size(std::size_t bytes) { return find(Kind::kSigned, bytes); }
DType unsigned_of_size(std::size_t bytes) { return find(Kind::kUnsigned, bytes); }

std::ostream& operator<<(std::ostream& stream, DType dtype) { return stream << name_of(dtype); }

Scalar lowest_of(DType dtype) {
  if (is_inexact(dtype)) return -std::numeric_limits<double>::infinity();
  return with_type(dtype, []<typename T>(T) { return Scalar(std::numeric_limits<T>::min()); });
}

Scalar highest_of(DType dtype) {
  if (is_inexact(dtype)) return std::numeric_limits<double>::infinity();
  return with_type(dtype, []<typename T>(T) { return Scalar(std::numeric_limits<T>::max()); });
}

DType promote(std::string_view op, DType a, DType b) {
  if (a == b || b == bool_) return a;
  if (a == bool_) return b;
  if (is_half(a) && is_half(b)) return float32;
  if (is_complex(a) || is_complex(b)) return complex_of(promote(op, real_of(a), real_of(b)));
  if (rank_of_kind(a) != rank_of_kind(b)) return rank_of_kind(a) > rank_of_kind(b) ? a : b;
  if (traits(a).kind == traits(b).kind) return size_of(a) > size_of(b) ? a : b;
  const auto [with_sign, without] = is_signed_integer(a) ? std::pair(a, b) : std::pair(b, a);
  if (without == uint64) {
    fail<TypeError>("{}: no dtype holds both {} and {}. Convert one of them with astype.", op, a,
                    b);
  }
  return signed_of_size(std::max(size_of(with_sign), 2 * size_of(without)));
}

DType result_type(DType a, DType b) { return promote("result_type", a, b); }

namespace {
std::atomic<DType> default_float{float32};
}  // namespace

DType default_dtype() { return default_float.load(std::memory_order_relaxed); }

void set_default_dtype(DType dtype) {
  if (dtype != float32 && dtype != float64) {
    fail<TypeError>("set_default_dtype: the dtype must be float32 or float64, not {}.",
                    name_of(dtype));
  }
  default_float.store(dtype, std::memory_order_relaxed);
}

DType default_dtype(Scalar scalar) {
  if (scalar.held_as() == float64) return default_dtype();
  if (scalar.held_as() == complex128) return complex_of(default_dtype());
  return scalar.held_as() == bool_ ? bool_ : int64;
}

DType promote(DType dtype, Scalar scalar) {
  if (rank_of_kind(dtype) >= rank_of_kind(scalar.held_as())) return dtype;
  return is_floating(dtype) ? complex_of(dtype) : default_dtype(scalar);
}

bool fits(Scalar scalar, DType dtype) {
  if (!is_integer(dtype)) return true;
  const auto lowest = lowest_of(dtype).as<std::int64_t>();
  const auto highest = highest_of(dtype).as<std::uint64_t>();
  if (is_inexact(scalar.held_as())) {
    const double whole = std::trunc(scalar.as<double>());
    const double past_highest = std::ldexp(1.0, static_cast<int>(std::bit_width(highest)));
    return whole >= static_cast<double>(lowest) && whole < past_highest;
  }
  if (scalar.held_as() == int64 && scalar.as<std::int64_t>() < 0) {
    return scalar.as<std::int64_t>() >= lowest;
  }
  return scalar.as<std::uint64_t>() <= highest;
}

Bits encode(Scalar scalar, DType dtype) {
  if (is_half(dtype)) {
    const float value = round_to_odd(without_false_tie(scalar).as<double>());
    return dtype == float16 ? narrow_to_float16(value) : narrow_to_bfloat16(value);
  }
  return with_type(dtype, [&]<typename T>(T) { return to_bits(scalar.as<T>()); });
}

Scalar decode(Bits bits, DType dtype) {
  if (dtype == float16) return widen_float16(from_bits<std::uint16_t>(bits));
  if (dtype == bfloat16) return widen_bfloat16(from_bits<std::uint16_t>(bits));
  return with_type(dtype, [&]<typename T>(T) { return Scalar(from_bits<T>(bits)); });
}

Parts to_parts(Scalar scalar, DType dtype) {
  if (is_half(dtype)) scalar = decode(encode(scalar, dtype), dtype);
  const DType ir_dtype = ir_dtype_of(dtype);
  return {encode(scalar, ir_dtype), is_complex(dtype) ? encode(scalar.imag(), ir_dtype) : 0};
}

Scalar read_element(const void* address, DType dtype) {
  const DType real = real_of(dtype);
  const auto part = [&](std::size_t number) {
    Bits bits = 0;
    std::memcpy(&bits, static_cast<const std::byte*>(address) + number * size_of(real),
                size_of(real));
    return dtype == bool_ ? Scalar(bits != 0) : decode(bits, real);
  };
  return is_complex(dtype) ? Scalar::from_parts(part(0).as<double>(), part(1).as<double>())
                           : part(0);
}

void write_element(Scalar scalar, DType dtype, void* address) {
  const DType real = real_of(dtype);
  for (std::size_t part = 0; part < parts_of(dtype); ++part) {
    const Bits bits = encode(part == 0 ? scalar : scalar.imag(), real);
    std::memcpy(static_cast<std::byte*>(address) + part * size_of(real), &bits, size_of(real));
  }
}

std::string to_string(Scalar scalar) {
  if (scalar.held_as() == complex128)
    return fmt::format("({}{:+}j)", scalar.as<double>(), scalar.imag());
  return with_type(scalar.held_as(),
                   [&]<typename T>(T) { return fmt::format("{}", scalar.as<T>()); });
}

}  // namespace frit
