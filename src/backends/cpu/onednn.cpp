// oneDNN's fast convolutions want channels in blocks, so operands are reordered into the formats
// that it chooses, and the result out of one.

#include "backends/cpu/onednn.hpp"

#include "base/error.hpp"
#include "dependencies.hpp"

#if FRIT_HAS_ONEDNN

#include <algorithm>
#include <limits>
#include <oneapi/dnnl/dnnl.hpp>
#include <vector>

#include "backends/cpu/matmul.hpp"
#include "base/shape.hpp"
#include "runtime/buffer.hpp"
#include "runtime/cache.hpp"
#include "runtime/convolution.hpp"
#include "runtime/exit.hpp"
#include "runtime/parallel.hpp"

namespace frit::cpu {
namespace {

using runtime::Convolution;
using Part = Convolution::Part;
using Tag = dnnl::memory::format_tag;
using Format = dnnl::memory::desc;

const dnnl::engine& engine() {
  static const auto* const cpu = new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return *cpu;
}

/// With scratch memory from the caller, several threads may run one primitive at once.
dnnl::primitive_attr attributes() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

/// Does the work, and throws oneDNN's errors as frit's, or as the heap's.
void guarded(std::string_view op, const auto& work) {
  try {
    work();
  } catch (const dnnl::error& error) {
    if (error.status == dnnl_out_of_memory) throw std::bad_alloc();
    fail<DeviceError>("{}: oneDNN failed: {}.", op, error.what());
  }
}

/// frit's own format, or one that is left for oneDNN to choose.
Format format_of(const Convolution& convolution, Part part, bool is_open) {
  dnnl::memory::dims extents = convolution.shape_of(part);
  if (part == Part::kWeight && convolution.groups > 1) {
    extents[0] = convolution.outputs;
    extents.insert(extents.begin(), convolution.groups);
  }
  const Tag contiguous = extents.size() == 4 ? Tag::abcd : Tag::abcde;
  return {extents, dnnl::memory::data_type::f32, is_open ? Tag::any : contiguous};
}

/// `hint` is the forward convolution, for a gradient.
template <typename Primitive>
typename Primitive::primitive_desc describe(const Convolution& convolution, const auto&... hint) {
  dnnl::memory::dims strides, gaps, before, after;
  for (const runtime::Window& window : convolution.windows) {
    strides.push_back(window.stride);
    gaps.push_back(window.dilation - 1);
    before.push_back(window.padding);
    after.push_back(window.padding);
  }
  const auto make = [&](auto... kind) -> typename Primitive::primitive_desc {
    const Format input = format_of(convolution, Part::kInput, true);
    const Format weight = format_of(convolution, Part::kWeight, true);
    const Format output = format_of(convolution, Part::kOutput, true);
#if DNNL_VERSION_MAJOR < 3
    return {typename Primitive::desc(kind..., input, weight, output, strides, gaps, before, after),
            attributes(), engine(), hint...};
#else
    return {engine(), kind..., input, weight,  output,      strides,
            gaps,     before,  after, hint..., attributes()};
#endif
  };
  if constexpr (sizeof...(hint) == 0) {
    return make(dnnl::prop_kind::forward_training, dnnl::algorithm::convolution_direct);
  } else {
    return make(dnnl::algorithm::convolution_direct);
  }
}

dnnl::primitive_desc describe_result(const Convolution& convolution) {
  auto forward = describe<dnnl::convolution_forward>(convolution);
  if (convolution.result == Part::kOutput) return forward;
  if (convolution.result == Part::kInput)
    return describe<dnnl::convolution_backward_data>(convolution, forward);
  return describe<dnnl::convolution_backward_weights>(convolution, forward);
}

/// The argument of oneDNN's that a part is.
int argument_of(Part part, Part result) {
  if (part == Part::kInput) return part == result ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC;
  if (part == Part::kWeight) return part == result ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS;
  return part == result ? DNNL_ARG_DST : DNNL_ARG_DIFF_DST;
}

/// An operand or the result, and its way between frit's format and the primitive's.
struct Argument {
  Argument(const Convolution& convolution, Part part, const dnnl::primitive_desc& description)
      : number(argument_of(part, convolution.result)),
        contiguous(format_of(convolution, part, false)),
        chosen(description.query_md(dnnl::query::exec_arg_md, number)) {
    if (chosen == contiguous) return;
    const bool is_result = part == convolution.result;
    reorder = dnnl::reorder(dnnl::reorder::primitive_desc(
        engine(), is_result ? chosen : contiguous, engine(), is_result ? contiguous : chosen));
  }

  int number;
  Format contiguous, chosen;
  /// Empty if the two formats are the same.
  dnnl::reorder reorder;
};

class Prepared {
 public:
  explicit Prepared(const Convolution& convolution)
      : Prepared(convolution, describe_result(convolution)) {}

  void run(const std::array<const std::byte*, 3>& addresses,
           runtime::CachingAllocator& allocator) const {
    const dnnl::stream stream(engine());
    std::vector<Ref<runtime::Buffer>> buffers;
    const auto allocate = [&](const Format& format) {
      buffers.push_back(Ref<runtime::Buffer>::make(allocator, format.get_size()));
      return dnnl::memory(format, engine(), buffers.back()->data());
    };
    std::unordered_map<int, dnnl::memory> memories;
    if (scratch_.get_size() > 0) memories[DNNL_ARG_SCRATCHPAD] = allocate(scratch_);
    std::array<dnnl::memory, 3> contiguous;
    for (std::size_t i = 0; i < 3; ++i) {
      const Argument& each = arguments_[i];
      contiguous[i] = dnnl::memory(each.contiguous, engine(), const_cast<std::byte*>(addresses[i]));
      memories[each.number] = each.reorder ? allocate(each.chosen) : contiguous[i];
      if (each.reorder && i < 2) each.reorder.execute(stream, contiguous[i], memories[each.number]);
    }
    primitive_.execute(stream, memories);
    const Argument& result = arguments_[2];
    if (result.reorder) result.reorder.execute(stream, memories[result.number], contiguous[2]);
  }

 private:
  Prepared(const Convolution& convolution, const dnnl::primitive_desc& description)
      : primitive_(description),
        scratch_(description.scratchpad_desc()),
        arguments_{{{convolution, convolution.operands()[0], description},
                    {convolution, convolution.operands()[1], description},
                    {convolution, convolution.result, description}}} {}

  dnnl::primitive primitive_;
  Format scratch_;
  /// The operands, and then the result.
  std::array<Argument, 3> arguments_;
};

/// Primitives take about a millisecond to make, and are made for the threads that they will have.
std::shared_ptr<const Prepared> prepare(const Convolution& convolution) {
  constexpr std::size_t kCapacity = 10'000;  // In words of keys: several hundred problems.
  static auto* const cache = new runtime::Cache<Prepared>(kCapacity);
  Key key = convolution.key();
  key.push_back(runtime::thread_count());
  return cache->get(key, [&] { return std::make_shared<Prepared>(convolution); });
}

bool can_convolve(const Convolution& convolution) {
  // Its kernels find their way about one image with 32-bit offsets.
  constexpr std::int64_t kMostElements = std::numeric_limits<std::int32_t>::max() / sizeof(float);
  Convolution one = convolution;
  one.batch = 1;
  const auto fits = [&](Part part) { return one.count_of(part) <= kMostElements; };
  return convolution.dtype == float32 && convolution.is_ordinary() &&
         std::ranges::all_of(Convolution::kParts, fits);
}

/// A window of one pixel makes a matmul for each image, which needs no reordering. That pays if the
/// images are large, and more so if each gives a gradient of the weight to add up.
bool goes_by_matmuls(const Convolution& convolution) {
  const auto is_one_pixel = [](const runtime::Window& window) {
    return window.kernel == 1 && window.stride == 1 && window.padding == 0;
  };
  const auto& [result, dtype, batch, groups, inputs, outputs, windows, channels_last] = convolution;
  const std::int64_t fewest_pixels =
      128 + (result == Part::kWeight ? 4 * std::min(inputs, outputs) : 0);
  return can_convolve(convolution) && groups == 1 && std::ranges::all_of(windows, is_one_pixel) &&
         windows[0].input * windows[1].input >= fewest_pixels;
}

void convolve_by_matmuls(const Convolution& convolution, const std::byte* a, const std::byte* b,
                         std::byte* result, runtime::CachingAllocator& allocator) {
  const auto& [part, dtype, batch, groups, inputs, outputs, windows, channels_last] = convolution;
  const std::int64_t pixels = windows[0].input * windows[1].input;
  const Strides input{inputs * pixels, pixels, 1}, output{outputs * pixels, pixels, 1};
  if (part == Part::kOutput)
    return multiply({dtype, {batch}, outputs, pixels, inputs, {0, inputs, 1}, input}, b, a, result);
  if (part == Part::kInput)
    return multiply({dtype, {batch}, inputs, pixels, outputs, {0, 1, inputs}, output}, a, b,
                    result);
  const std::int64_t size = outputs * inputs;
  const runtime::Buffer terms(allocator, batch * size * std::int64_t{sizeof(float)});
  multiply({dtype, {batch}, outputs, inputs, pixels, output, {input[0], 1, pixels}}, b, a,
           terms.data());
  const std::vector<float> ones(batch, 1);
  multiply({dtype, {}, 1, size, batch, {batch, 1}, {size, 1}},
           reinterpret_cast<const std::byte*>(ones.data()), terms.data(), result);
}

bool is_worth_threads(const Convolution& convolution) {
  constexpr std::int64_t kFewestMultiplications = 1'000'000;
  const auto& [rows, columns] = convolution.windows;
  const std::int64_t taps = convolution.inputs * rows.kernel * columns.kernel;
  return convolution.count_of(Part::kOutput) >= kFewestMultiplications / taps;
}

void convolve_by_onednn(const Convolution& convolution, const std::byte* a, const std::byte* b,
                        std::byte* result, runtime::CachingAllocator& allocator) {
  if (runtime::is_exiting()) runtime::fail_at_exit("convolution", "oneDNN");
  std::optional<runtime::SingleThreaded> alone;
  if (!is_worth_threads(convolution)) alone.emplace();
  guarded("convolution", [&] { prepare(convolution)->run({a, b, result}, allocator); });
}

}  // namespace

std::optional<std::string> onednn_version() {
  const dnnl_version_t* version = dnnl_version();
  return fmt::format("{}.{}.{}", version->major, version->minor, version->patch);
}

void multiply_with_onednn(const runtime::Matmul& matmul, const float* a, const float* b,
                          float* result) {
  const runtime::BlasMatrix left = matmul.left(), right = matmul.right();
  guarded("matmul", [&] {
    dnnl::error::wrap_c_api(dnnl_sgemm(left.transposed ? 'T' : 'N', right.transposed ? 'T' : 'N',
                                       matmul.rows, matmul.columns, matmul.k, 1, a, left.leading, b,
                                       right.leading, 0, result, matmul.columns),
                            "sgemm refused its arguments");
  });
}

void add_convolutions(runtime::Registry& registry, runtime::CachingAllocator& allocator) {
  const auto run = [&](const auto& convolve) {
    return [convolve, &allocator](const Convolution& convolution, const runtime::Addresses& at) {
      convolve(convolution, at.inputs[0], at.inputs[1], at.outputs[0], allocator);
    };
  };
  registry.add<Convolution>({"frit", goes_by_matmuls, run(&convolve_by_matmuls)});
  registry.add<Convolution>({"oneDNN", can_convolve, run(&convolve_by_onednn)});
}

}  // namespace frit::cpu

#else

namespace frit::cpu {

std::optional<std::string> onednn_version() { return std::nullopt; }

void multiply_with_onednn(const runtime::Matmul&, const float*, const float*, float*) {
  internal_error("frit was built without oneDNN");
}

void add_convolutions(runtime::Registry&, runtime::CachingAllocator&) {}

}  // namespace frit::cpu

#endif
