#pragma once

// Random numbers. Each element is a pure function of a seed and a counter, so draws are as lazy as
// other tensors, fuse with their users, and are the same on every device. They are not fit for
// cryptography. Under `vmap`, each element of the batch has draws of its own.

#include <cstdint>
#include <memory>
#include <optional>

#include "frit/tensor.hpp"

#pragma GCC visibility push(default)
namespace frit::random {

/// All that decides a generator's further draws.
struct State {
  std::uint64_t seed = 0;
  /// How many elements have been drawn.
  std::uint64_t counter = 0;

  friend bool operator==(const State&, const State&) = default;
};

/// A handle on a stream of random numbers: its copies draw from the same one. Several threads may
/// use it at once.
class Generator {
 public:
  /// A new stream. Different seeds give independent ones.
  explicit Generator(std::uint64_t seed);
  /// A new stream, with a seed from the operating system.
  Generator();
  /// Moving copies too, so that no handle is ever empty.
  Generator(const Generator&) = default;
  Generator& operator=(const Generator&) = default;

  /// Where the stream stands.
  State state() const;
  /// Makes the stream go on from there.
  void set_state(const State& state);
  /// Passes over that many elements, and returns the state before them. Every draw does this once.
  State advance(std::uint64_t count);

  /// Whether one is a copy of the other.
  friend bool operator==(const Generator&, const Generator&) = default;

 private:
  friend Generator default_generator();
  struct Stream;
  std::shared_ptr<Stream> stream_;
};

/// The generator of the draws that name none. Until `seed` is called, it differs from run to run.
/// In each forked child it starts a stream of its own, which follows from the parent's state.
Generator default_generator();

/// Starts the default generator afresh, as `Generator(value)` starts.
void seed(std::uint64_t value);

/// The options of most draws.
struct Options {
  /// Left out, it is `default_dtype()` or `int64`.
  std::optional<DType> dtype{};
  std::optional<Device> device{};
  std::optional<Generator> generator{};
};

/// Floats from 0 up to but never including 1, on the finest even grid that the dtype holds.
Tensor uniform(const Shape& shape, const Options& options = {});

/// Normally distributed floats with mean 0 and variance 1.
Tensor normal(const Shape& shape, const Options& options = {});

/// The options of `integers`.
struct IntegersOptions {
  std::optional<DType> dtype{};
  std::optional<Device> device{};
  std::optional<Generator> generator{};
  /// Whether `high` itself may be drawn.
  bool endpoint = false;
};

/// Integers from `low` up to but not including `high`, all equally likely to within 2^-64.
Tensor integers(Scalar low, Scalar high, const Shape& shape, const IntegersOptions& options = {});

/// The integers from 0 up to `n`, in a random order.
Tensor permutation(std::int64_t n, const Options& options = {});

/// The options of `categorical`.
struct CategoricalOptions {
  std::int64_t axis = -1;
  std::optional<DType> dtype{};
  /// Left out, it is that of the logits.
  std::optional<Device> device{};
  std::optional<Generator> generator{};
};

/// For each row, a position drawn with the probabilities `softmax(logits)`. Logits of +infinity
/// share all of it. A row with a NaN, or with only -infinity, is a `ValueError` when the result is
/// evaluated. For several draws from one row, broadcast it.
Tensor categorical(const Tensor& logits, const CategoricalOptions& options = {});

}  // namespace frit::random
#pragma GCC visibility pop
