#pragma once

// All the arithmetic of a Fourier transform (runtime/fft.hpp), on whatever numbers it is given:
// vectors on the CPU, and IR values on a GPU. It goes forwards only. An inverse transform swaps the
// real and imaginary parts before and after.

#include <array>
#include <type_traits>

#include "runtime/fft.hpp"

namespace frit::fft_steps {

/// `Unit::multiply_add(sum, a, b)` rounds once.
template <typename Unit, typename Real>
struct Complex {
  Complex() = default;
  [[gnu::always_inline]] Complex(const Real& own_re, const Real& own_im) : re(own_re), im(own_im) {}
  // GCC would copy the whole in pieces of 16 bytes, and a load of a wider vector would then stall.
  // NOLINTBEGIN(modernize-use-equals-default, cert-oop54-cpp)
  [[gnu::always_inline]] Complex(const Complex& other) : re(other.re), im(other.im) {}
  [[gnu::always_inline]] Complex& operator=(const Complex& other) {
    re = other.re;
    im = other.im;
    return *this;
  }
  // NOLINTEND(modernize-use-equals-default, cert-oop54-cpp)

  [[gnu::always_inline]] Complex operator+(const Complex& b) const {
    return {re + b.re, im + b.im};
  }
  [[gnu::always_inline]] Complex operator-(const Complex& b) const {
    return {re - b.re, im - b.im};
  }
  [[gnu::always_inline]] Complex conjugate() const { return {re, -im}; }
  /// Times -i.
  [[gnu::always_inline]] Complex turned() const { return {im, -re}; }
  [[gnu::always_inline]] Complex scaled(const Real& factor) const {
    return {re * factor, im * factor};
  }

  /// Plus `factor * b`.
  [[gnu::always_inline]] Complex plus(const Real& factor, const Complex& b) const {
    Complex sum = *this;
    Unit::multiply_add(sum.re, factor, b.re);
    Unit::multiply_add(sum.im, factor, b.im);
    return sum;
  }

  [[gnu::always_inline]] Complex operator*(const Complex& b) const {
    Complex product{-(im * b.im), im * b.re};
    Unit::multiply_add(product.re, re, b.re);
    Unit::multiply_add(product.im, re, b.im);
    return product;
  }

  /// As each step writes it. Adding zero turns -0 into +0, since an FMA that is emulated may give
  /// either.
  [[gnu::always_inline]] Complex finished() const { return {re + 0, im + 0}; }

  Real re, im;
};

/// One butterfly. `Legs` has its `Number`s and an `Index` for them, and these members:
///
/// - `load(p)` and `store(k, number)`, for its inputs and outputs;
/// - `has_twiddles`, and if so `twiddle(k)`;
/// - `root(t)`, of the order of the radix, and `advance(t, k)`, which is `(t + k) % radix`;
/// - `for_each(last, f)`, which calls `f` with each `Index` from 1 to `last`.
template <typename Legs>
class Butterfly {
 public:
  [[gnu::always_inline]] explicit Butterfly(const Legs& legs) : legs_(legs) {}

  /// The radix is `kRadix`, or with 0 any odd one.
  template <int kRadix>
  [[gnu::always_inline]] void run(int radix) const {
    if constexpr (kRadix == 2) {
      const Number a = legs_.load(0), b = legs_.load(1);
      legs_.store(0, a + b);
      put(1, a - b);
    } else if constexpr (kRadix == 4) {
      four(legs_.load(0), legs_.load(1), legs_.load(2), legs_.load(3), 1);
    } else if constexpr (kRadix == 8) {
      eight();
    } else {
      odd<(kRadix > 0 ? kRadix : runtime::FftPlan::kLargestPrime) / 2>(kRadix > 0 ? kRadix : radix);
    }
  }

 private:
  using Number = typename Legs::Number;
  using Index = typename Legs::Index;

  /// Any output but the first.
  [[gnu::always_inline]] void put(Index k, const Number& z) const {
    legs_.store(k, legs_.has_twiddles ? z * legs_.twiddle(k) : z);
  }

  /// It gives every `step`th output.
  [[gnu::always_inline]] void four(const Number& a, const Number& b, const Number& c,
                                   const Number& d, int step) const {
    const Number even_sum = a + c, even_difference = a - c;
    const Number odd_sum = b + d, odd_difference = (b - d).turned();
    legs_.store(0, even_sum + odd_sum);
    put(step, even_difference + odd_difference);
    put(2 * step, even_sum - odd_sum);
    put(3 * step, even_difference - odd_difference);
  }

  [[gnu::always_inline]] void eight() const {
    std::array<Number, 4> sums, differences;
#pragma GCC unroll 4
    for (int p = 0; p < 4; ++p) {
      const Number low = legs_.load(p), high = legs_.load(p + 4);
      sums[p] = low + high;
      differences[p] = low - high;
    }
    four(sums[0], sums[1], sums[2], sums[3], 2);
    // The odd roots are (1 - i) and (-1 - i) times the root of a half, which the last FMAs supply.
    const auto& [a, b, c, d] = differences;
    const Number first = b + b.turned(), third = d.turned() - d, eighth_root = legs_.root(1);
    const Number even_sum = a + c.turned(), even_difference = a - c.turned();
    const Number odd_sum = first + third, odd_difference = (first - third).turned();
    put(1, even_sum.plus(eighth_root.re, odd_sum));
    put(3, even_difference.plus(eighth_root.re, odd_difference));
    put(5, even_sum.plus(-eighth_root.re, odd_sum));
    put(7, even_difference.plus(-eighth_root.re, odd_difference));
  }

  /// Inputs and outputs pair up from both ends, which takes a quarter of the multiplications. Long
  /// sums go in blocks, for their accuracy.
  template <int kMostPairs>
  [[gnu::always_inline]] void odd(int radix) const {
    const int pairs = radix / 2;
    std::array<Number, kMostPairs> sums, differences;
    const Number first = legs_.load(0);
    Number total = first;
    in_blocks<kMostPairs>(pairs, [&](int begin, int end) __attribute__((always_inline)) {
      Number part = first;
#pragma GCC unroll 3
      for (int p = begin; p < end; ++p) {
        const Number low = legs_.load(p + 1), high = legs_.load(radix - 1 - p);
        sums[p] = low + high;
        differences[p] = low - high;
        part = p == begin ? sums[p] : part + sums[p];
      }
      total = total + part;
    });
    legs_.store(0, total);
    legs_.for_each(pairs, [&](Index k) __attribute__((always_inline)) {
      Index t = 0;
      const auto next_root = [&]() __attribute__((always_inline)) {
        return legs_.root(t = legs_.advance(t, k));
      };
      Number cosines = first, sines = first;
      in_blocks<kMostPairs>(pairs, [&](int begin, int end) __attribute__((always_inline)) {
        Number root = next_root();
        Number even = begin == 0 ? first.plus(root.re, sums[0]) : sums[begin].scaled(root.re);
        Number odd = differences[begin].scaled(root.im);
#pragma GCC unroll 5
        for (int p = begin + 1; p < end; ++p) {
          root = next_root();
          even = even.plus(root.re, sums[p]);
          odd = odd.plus(root.im, differences[p]);
        }
        cosines = begin == 0 ? even : cosines + even;
        sines = begin == 0 ? odd : sines + odd;
      });
      put(k, cosines - sines.turned());
      put(radix - k, cosines + sines.turned());
    });
  }

  /// Calls `f(begin, end)` for each block. All but the first have one constant length.
  template <int kMost>
  [[gnu::always_inline]] static void in_blocks(int count, const auto& f) {
    constexpr int kBlock = 6;
    const int first = (count - 1) % kBlock + 1;
    f(0, first);
    if constexpr (kMost > kBlock) {
      for (int begin = first; begin < count; begin += kBlock) f(begin, begin + kBlock);
    }
  }

  const Legs& legs_;
};

/// Calls `f` with the radix as a constant, or with 0 for one that has no code of its own.
[[gnu::always_inline]] inline void with_radix(int radix, const auto& f) {
  switch (radix) {
    case 2: return f(std::integral_constant<int, 2>());
    case 3: return f(std::integral_constant<int, 3>());
    case 4: return f(std::integral_constant<int, 4>());
    case 5: return f(std::integral_constant<int, 5>());
    case 7: return f(std::integral_constant<int, 7>());
    case 8: return f(std::integral_constant<int, 8>());
    default: return f(std::integral_constant<int, 0>());
  }
}

/// Turns elements k and `length - k` of the transform of a real signal's pairs into those of the
/// signal's own. With the twiddle factor's conjugate it goes the other way.
template <typename Number>
[[gnu::always_inline]] inline std::array<Number, 2> untangle(const Number& low, const Number& high,
                                                             const Number& twiddle) {
  const Number shared = (low - high.conjugate()) * twiddle;
  return {(high.conjugate() + shared).finished(), (low - shared).conjugate().finished()};
}

}  // namespace frit::fft_steps
