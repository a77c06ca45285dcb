#include "frit/nn/layers.hpp"
#include "internal/mutation.hpp"
#include "internal/seeds.hpp"
#include "nn/spatial/axes.hpp"
#include "platform/process.hpp"

namespace frit::nn {
namespace {

/// This process's rank, if mpirun started several. Asking `distributed` would join them.
std::optional<std::uint64_t> rank_among_several() {
  if (platform::environment_number("OMPI_COMM_WORLD_SIZE") < 2) return std::nullopt;
  return platform::environment_number("OMPI_COMM_WORLD_RANK");
}

/// The draws have that shape, which broadcasts to the input's.
Tensor drop(std::string_view op, const Tensor& x, const Shape& shape, double p,
            const DropoutOptions& options) {
  if (fraction(op, "p", p) == 0 || !options.training) return internal::unchanged(x);
  const Tensor wide = as_wide_floats(op, "the input", x);
  const random::Generator generator = options.generator ? *options.generator : generator_of_masks();
  const Tensor draws = random::uniform(shape, {float32, x.device(), generator});
  return astype(where(draws >= p, wide * (p == 1 ? 0 : 1 / (1 - p)), 0), x.dtype());
}

}  // namespace

// Ranks share a seed to agree on weights and data, and must still drop different units. Each moves
// the default generator on by one, whatever the size of its share, so they stay in step and one
// rank's checkpoint serves all.
random::Generator generator_of_masks() {
  static const std::optional<std::uint64_t> kRank = rank_among_several();
  random::Generator shared = random::default_generator();
  if (!kRank) return shared;
  const random::State state = shared.advance(1);
  return random::Generator(
      internal::derived_seed(internal::StreamUser::kRank, {state.seed, state.counter, *kRank}));
}

Tensor dropout(const Tensor& x, double p, const DropoutOptions& options) {
  return drop("dropout", x, x.shape(), p, options);
}

Tensor channel_dropout(const Tensor& x, std::size_t axes, double p, const DropoutOptions& options) {
  const std::string op = fmt::format("dropout{}d", axes);
  check_spatial(op, x, checked_axes(op, axes));
  // As in PyTorch, three axes are a batch of sequences even for `dropout2d`.
  const std::size_t shared = axes == 2 && x.ndim() == 3 ? 1 : axes;
  return drop(op, x, with_last_extents(x, Shape::filled(shared, 1)), p, options);
}

void Dropout::initialize() { fraction("Dropout", "p", p_); }

Tensor Dropout::forward(const Tensor& x) { return dropout(x, p_, {.training = training()}); }

}  // namespace frit::nn
