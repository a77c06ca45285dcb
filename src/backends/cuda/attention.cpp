#include "backends/cuda/attention.hpp"

#include <algorithm>
#include <bit>

#include "runtime/buffer.hpp"

namespace frit::cuda {

using Job = AttentionKernel::Job;
using Strided = AttentionArguments::Strided;

class Attender::Run {
 public:
  Run(Attender& attender, const runtime::Attention& problem, const runtime::Addresses& at)
      : attender_(attender), problem_(problem), at_(at) {
    take(arguments_.query, 0);
    take(arguments_.key, 1);
    take(arguments_.value, 2);
    if (problem.mask) {
      arguments_.mask = strided(at.inputs.size() - 1);
      using enum AttentionKernel::Mask;
      kernel_.mask = problem.mask == bool_ ? kBool : kFloat;
    }
    arguments_.batch = to_bits(problem.batch);
    arguments_.groups = to_bits(problem.groups);
    arguments_.queries = to_bits(problem.queries);
    arguments_.keys = to_bits(problem.keys);
    arguments_.earlier = to_bits(at.numbers[0]);
    arguments_.real_keys = arguments_.keys_per_split = to_bits(at.numbers[1]);
    arguments_.scale = to_bits(static_cast<float>(problem.scale));
    if (!kernel_.drops) return;
    const Strided counters = strided(at.inputs.size() - (problem.mask ? 2 : 1));
    arguments_.counters = counters.address;
    arguments_.counter_stride = counters.strides[0];
    arguments_.seed = to_bits(at.numbers[2]);
    arguments_.dropout = to_bits(static_cast<float>(problem.dropout));
    arguments_.kept_factor = to_bits(static_cast<float>(problem.kept_factor()));
  }

  void forward() {
    arguments_.result = to_bits(at_.outputs[0]);
    arguments_.statistics.address = to_bits(at_.outputs[1]);
    const std::int64_t parts = divide_up(rows_, kernel_.per_workgroup());
    const std::int64_t splits = split_keys(parts * pairs_);
    if (splits == 1) return launch(Job::kForward, parts);
    const Ref<runtime::Buffer> scratch = make_scratch(splits * (problem_.width + 2));
    launch(Job::kForward, parts * splits);
    launch(Job::kJoin, divide_up(rows_ * problem_.width, kernel_.threads()));
  }

  void backward() {
    arguments_.statistics = strided(3, true);
    take(arguments_.cotangent, 4, true);
    arguments_.by_query = to_bits(at_.outputs[0]);
    arguments_.by_key = to_bits(at_.outputs[1]);
    arguments_.by_value = to_bits(at_.outputs[2]);
    const Ref<runtime::Buffer> scratch = make_scratch(4);
    for (const Job job : {Job::kQueryGradient, Job::kKeyGradients}) {
      kernel_.job = job;
      launch(job, divide_up(job == Job::kQueryGradient ? rows_ : problem_.keys,
                            kernel_.per_workgroup()));
    }
  }

 private:
  Strided strided(std::size_t input, bool is_swapped = false) const {
    Strided tensor{to_bits(at_.inputs[input])};
    std::ranges::transform(*at_.strides[input], tensor.strides.begin(), to_bits<std::int64_t>);
    if (is_swapped) std::swap(tensor.strides[1], tensor.strides[2]);
    return tensor;
  }

  void take(Strided& tensor, std::size_t input, bool is_swapped = false) {
    constexpr Bits kBytes = 16, kElements = kBytes / 2;
    tensor = strided(input, is_swapped);
    const auto& [batch, head, position, feature] = tensor.strides;
    kernel_.is_aligned &=
        tensor.address % kBytes == 0 && (batch | head | position) % kElements == 0 && feature == 1;
  }

  /// Few rows, as in decoding, leave most of the device idle unless their keys are shared out.
  std::int64_t split_keys(std::int64_t workgroups) {
    constexpr std::int64_t kEnoughWorkgroups = 256, kShortestSplit = 128, kMostUnsplit = 512;
    const std::int64_t keys = at_.numbers[1];
    if (keys <= kMostUnsplit) return 1;
    const std::int64_t most = std::max<std::int64_t>(kEnoughWorkgroups / workgroups, 1);
    const std::int64_t length = divide_up(divide_up(keys, most), kShortestSplit) * kShortestSplit;
    arguments_.keys_per_split = to_bits(length);
    arguments_.splits = to_bits(divide_up(keys, length));
    return divide_up(keys, length);
  }

  /// The device runs work in order, so it can be freed once its users are queued.
  Ref<runtime::Buffer> make_scratch(std::int64_t floats_per_row) {
    auto scratch = Ref<runtime::Buffer>::make(
        attender_.device_.allocator(), pairs_ * rows_ * floats_per_row * element_bytes(float32));
    arguments_.scratch = to_bits(scratch->data());
    return scratch;
  }

  void launch(Job job, std::int64_t workgroups_per_pair) {
    kernel_.job = job;
    gpu::check_grid(attender_.device_, pairs_ * workgroups_per_pair);
    using Words = std::array<Bits, sizeof(AttentionArguments) / sizeof(Bits)>;
    attender_.dispatch_for(kernel_).launch(std::bit_cast<Words>(arguments_),
                                           pairs_ * workgroups_per_pair);
  }

  Attender& attender_;
  const runtime::Attention& problem_;
  const runtime::Addresses& at_;
  std::int64_t pairs_ = problem_.batch * problem_.groups;
  std::int64_t rows_ = problem_.queries * problem_.heads / problem_.groups;
  AttentionKernel kernel_{
      .dtype = problem_.dtype,
      .width = problem_.width,
      .heads_per_group = problem_.heads / problem_.groups,
      .is_causal = problem_.is_causal,
      .drops = problem_.dropout > 0,
      .has_few_rows = rows_ <= 64,
      .by_warpgroups = attender_.has_warpgroups_ && rows_ > 64 && problem_.width % 64 == 0};
  AttentionArguments arguments_;
};

// Within one group, positions have 32 bits.
bool Attender::takes(const runtime::Attention& problem) {
  constexpr std::int64_t kWidest = 128, kMostPositions = 1 << 29;
  return is_half(problem.dtype) && problem.value_width == problem.width &&
         problem.width % 16 == 0 && problem.width <= kWidest &&
         std::max({problem.batch * problem.groups, problem.keys,
                   problem.queries * problem.heads / problem.groups}) <= kMostPositions;
}

void Attender::attend(const runtime::Attention& problem, const runtime::Addresses& at) {
  Run run(*this, problem, at);
  problem.gradients ? run.backward() : run.forward();
}

const gpu::Dispatch& Attender::dispatch_for(const AttentionKernel& kernel) {
  const std::lock_guard lock(mutex_);
  if (const auto found = built_.find(kernel); found != built_.end()) return found->second;
  return built_.try_emplace(kernel, device_, attention_source(kernel)).first->second;
}

}  // namespace frit::cuda
