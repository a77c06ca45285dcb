#include "runtime/fft.hpp"

#include <algorithm>
#include <bit>

namespace frit::runtime {
namespace {

/// Columns up to this length are not worth a second pass.
constexpr std::int64_t kLongestSinglePass = 256;

/// Divides the small primes out of the number, and lists them in ascending order.
std::vector<int> take_small_primes(std::int64_t& number) {
  std::vector<int> primes;
  for (int prime = 2; prime <= FftPlan::kLargestPrime && number > 1; prime += 1 + prime % 2) {
    for (; number % prime == 0; number /= prime) primes.push_back(prime);
  }
  return primes;
}

/// The twos go in eights where they can.
std::vector<int> radices_of(std::int64_t length) {
  int twos = std::countr_zero(static_cast<std::uint64_t>(length));
  length >>= twos;
  std::vector<int> radices;
  while (twos > 0) {
    const int taken = twos % 3 == 0 ? 3 : std::min(twos, 2);
    radices.push_back(1 << taken);
    twos -= taken;
  }
  for (const int prime : take_small_primes(length)) radices.push_back(prime);
  return radices;
}

std::vector<std::uint16_t> positions_after(const std::vector<int>& radices, std::int64_t length) {
  std::vector<std::uint16_t> positions;
  for (std::int64_t k = 0; k < length; ++k) {
    std::int64_t position = 0, digits = k;
    for (const int radix : radices) {
      position = position * radix + digits % radix;
      digits /= radix;
    }
    positions.push_back(static_cast<std::uint16_t>(position));
  }
  return positions;
}

/// The fewest factors that are short enough, as equal as can be, so that each pass has many columns
/// for the lanes.
std::vector<std::int64_t> column_lengths(std::int64_t length) {
  if (length <= kLongestSinglePass) return {length};
  const std::vector<int> primes = take_small_primes(length);
  for (std::size_t count = 2;; ++count) {
    std::vector<std::int64_t> lengths(count, 1);
    for (std::size_t i = primes.size(); i-- > 0;) *std::ranges::min_element(lengths) *= primes[i];
    std::ranges::sort(lengths);
    if (lengths.back() <= FftPlan::kLongestColumn) return lengths;
  }
}

}  // namespace

bool FftPlan::exists(std::int64_t length) {
  if (length < 2) return false;
  length >>= std::countr_zero(static_cast<std::uint64_t>(length));
  take_small_primes(length);
  return length == 1;
}

FftPlan::FftPlan(std::int64_t own_length) : length(own_length) {
  std::int64_t done = 1;
  for (const std::int64_t column : column_lengths(length)) {
    const std::int64_t rest = length / done / column;
    const std::vector<int> radices = radices_of(column);
    passes.push_back(
        {column, rest, done, radices, positions_after(radices, column), real_twiddles});
    real_twiddles += column + (rest > 1 ? column * rest : 0);
    done *= column;
  }
}

}  // namespace frit::runtime
