// A pass is one launch. A workgroup brings a few columns into its memory, where a thread takes a
// butterfly at a time, and a barrier ends each stage.

#include "backends/gpu/fft.hpp"

#include <array>
#include <bit>
#include <optional>
#include <vector>

#include "backends/fft/butterflies.hpp"
#include "backends/fft/steps.hpp"
#include "backends/gpu/dispatch.hpp"
#include "base/shape.hpp"
#include "ir/core/threads.hpp"
#include "ir/passes/passes.hpp"
#include "lang/threads.hpp"
#include "runtime/cache.hpp"

namespace frit::gpu {
namespace fft_kernels {
namespace {

using lang::Array;
using lang::Value;
using runtime::FftPass;

/// Addresses, positions, and last a float.
enum Argument : std::uint8_t {
  kInput,
  kOutput,
  kTable,
  /// The launch's columns, or its pairs to untangle.
  kItems,
  /// A pass's `rest`, or the plan's length.
  kLength,
  /// A pass's `done` times the inner extent.
  kRun,
  kIsInverse,
  kScale,
  kCount
};
using Arguments = std::array<Bits, kCount>;

DType position_type() { return lang::Tracing::builder().position_type(); }

Value argument(Argument which, DType dtype = position_type()) {
  return Value::of(lang::Tracing::builder().emit(ir::Op::kArgument, dtype, {}, which));
}

struct Real : Value {
  Real(Value value = 0) : Value(value) {}
};

struct Unit {
  static void multiply_add(Real& sum, Value a, Value b) { sum = fma(a, b, sum); }
};

using Number = fft_steps::Complex<Unit, Real>;

/// Complex numbers, whose parts alternate.
struct Numbers {
  Numbers(Argument which, DType dtype)
      : parts{lang::Tracing::builder().emit(ir::Op::kBuffer, dtype, {}, which)} {}
  Numbers(std::int64_t count, DType dtype)
      : parts(lang::shared_array(static_cast<int>(2 * divide_up(count, kBanks) * kBanks), dtype)),
        is_shared(true) {}

  Number operator[](Value at) const { return {parts[place(at)], parts[place(at) + 1]}; }
  void store(Value at, const Number& z) const {
    parts.at(place(at)) = z.re;
    parts.at(place(at) + 1) = z.im;
  }

  /// In workgroup memory, each run of `kBanks` has an order of its own. Numbers that are a power of
  /// two apart then lie in different banks.
  Value place(Value at) const {
    return 2 * (is_shared ? at ^ (((at >> 4) ^ (at >> 8)) & (kBanks - 1)) : at);
  }

  static constexpr int kBanks = 16;

  Array parts;
  bool is_shared = false;
};

Number swapped_if_inverse(const Number& z) {
  const Value is_inverse = argument(kIsInverse) != 0;
  return {select(is_inverse, z.im, z.re), select(is_inverse, z.re, z.im)};
}

/// A thread has a whole butterfly, or just `own_pair` of a large one's outputs.
struct Legs {
  using Number = fft_kernels::Number;
  using Index = Value;

  Number load(Value p) const { return source[first + span * typed(p)]; }
  void store(Value k, const Number& z) const {
    const auto write = [&] { target.store(first + span * typed(k), z); };
    own_pair&& k.is_literal() ? lang::when(*own_pair == 1, write) : write();
  }
  Number root(Value t) const { return roots[typed(t) * root_step]; }
  Number twiddle(Value k) const { return roots[k * twiddle_step]; }
  Value advance(Value t, Value k) const { return (t + k) % radix; }
  void for_each(int last, const std::function<void(Value)>& f) const {
    if (own_pair) return f(*own_pair);
    for (int k = 1; k <= last; ++k) f(typed(k));
  }
  static Value typed(Value index) { return Value::of(index.id_as(position_type())); }

  Numbers source, target, roots;
  Value first, twiddle_step;
  std::int64_t radix, span, root_step;
  bool has_twiddles;
  std::optional<Value> own_pair;
};

/// Whether several threads share each butterfly, which then cannot work in place.
bool is_large(int radix) { return radix > 8; }

/// They take half of the workgroup memory, with their padding if the other half is needed too.
std::int64_t columns_per_group(const FftPass& pass, DType dtype) {
  const std::int64_t length = pass.length | (is_large(pass.radices.back()) ? 1 : 0);
  const std::int64_t fitting = ir::kLeastSharedBytes / 4 / element_bytes(dtype) / length;
  return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(fitting)));
}

class PassKernel {
 public:
  PassKernel(const FftPass& pass, DType dtype, bool has_runs)
      : pass_(pass),
        has_runs_(has_runs),
        dtype_(dtype),
        columns_(columns_per_group(pass, dtype)),
        pitch_(pass.length | 1),
        work_(new_work()),
        spare_(is_large(pass.radices.back()) ? new_work() : work_),
        table_(kTable, dtype) {}

  void trace() {
    const Value one = lang::constant(position_type(), 1);
    const Value rest = pass_.rest > 1 ? argument(kLength) : one,
                run = has_runs_ ? argument(kRun) : one;
    // Columns past the last repeat it, so that no branch keeps the loads from being under way
    // together.
    for_elements(has_runs_ || pass_.rest > 1, [&](Value column, Value p, Value own) {
      const Value at = place_of(min(column, argument(kItems) - 1), p, rest * run);
      work_.store(own + p, swapped_if_inverse(Numbers(kInput, dtype_)[at]));
    });
    std::int64_t span = pass_.length;
    for (const int radix : pass_.radices) stage(radix, span /= radix);
    std::vector<std::uint64_t> positions(pass_.positions.begin(), pass_.positions.end());
    positions.resize(std::bit_ceil(positions.size()));
    for_elements(has_runs_, [&](Value column, Value k, Value own) {
      Number z = work_[own + cast(lang::lookup(positions, int32, cast(k, int32)), position_type())];
      if (pass_.rest > 1) {
        const Number turned = z * table_[pass_.length + k * rest + column / run % rest];
        z = {select(k == 0, z.re, turned.re), select(k == 0, z.im, turned.im)};
      }
      z = swapped_if_inverse(z.scaled(argument(kScale, dtype_)).finished());
      lang::when(column < argument(kItems),
                 [&] { Numbers(kOutput, dtype_).store(place_of(column, k, run), z); });
    });
  }

 private:
  /// Calls `body` with each column's number, each row, and the column's place in the workgroup's
  /// memory. Neighbouring threads take neighbouring addresses.
  void for_elements(bool are_rows_apart,
                    const std::function<void(Value, Value, Value)>& body) const {
    for_items(columns_ * pass_.length, [&](Value item) {
      const Value own = are_rows_apart ? item % columns_ : item / pass_.length;
      const Value row = are_rows_apart ? item / columns_ : item % pass_.length;
      body(lang::group_index() * columns_ + own, row, own * pitch_);
    });
  }

  Value place_of(Value column, Value row, Value stride) const {
    return (column / stride * pass_.length + row) * stride + column % stride;
  }

  void stage(int radix, std::int64_t span) {
    const std::int64_t per_column = pass_.length / radix, threads = is_large(radix) ? radix / 2 : 1;
    const Numbers source = work_;
    if (is_large(radix)) std::swap(work_, spare_);
    for_items(columns_ * per_column * threads, [&](Value item) {
      const Value butterfly = item / threads, own = butterfly / per_column;
      const Value j = butterfly % span, block = butterfly % per_column / span;
      const Legs legs{
          .source = source,
          .target = work_,
          .roots = table_,
          .first = own * pitch_ + block * (radix * span) + j,
          .twiddle_step = j * (per_column / span),
          .radix = radix,
          .span = span,
          .root_step = per_column,
          .has_twiddles = span > 1,
          .own_pair = is_large(radix) ? std::optional(item % threads + 1) : std::nullopt};
      lang::when(lang::group_index() * columns_ + own < argument(kItems), [&] {
        fft_steps::with_radix(radix, [&](auto constant) {
          fft_steps::Butterfly(legs).template run<constant>(radix);
        });
      });
    });
  }

  Numbers new_work() const { return {columns_ * pitch_, dtype_}; }

  static void for_items(std::int64_t count, const std::function<void(Value)>& body) {
    constexpr std::int64_t kMostUnrolled = 8;
    const std::int64_t turns = count / ir::kGroupSize;
    if (count % ir::kGroupSize == 0 && turns <= kMostUnrolled) {
      lang::repeat(static_cast<int>(turns),
                   [&](Value turn) { body(turn * ir::kGroupSize + lang::local_index()); });
    } else {
      lang::loop(lang::local_index(), lang::constant(position_type(), count), ir::kGroupSize, body);
    }
    lang::barrier();
  }

  const FftPass& pass_;
  /// Whether `kRun` is above 1.
  bool has_runs_;
  DType dtype_;
  /// An odd pitch spreads a row over the memory's banks.
  std::int64_t columns_, pitch_;
  Numbers work_, spare_, table_;
};

/// A thread for each pair.
void trace_untangling(DType dtype) {
  const Value item = lang::group_index() * ir::kGroupSize + lang::local_index();
  lang::when(item < argument(kItems), [&] {
    const Value length = argument(kLength), pairs = length / 2 + 1;
    const Value row = item / pairs, k = item % pairs, is_inverse = argument(kIsInverse) != 0;
    // The transform of the pairs lacks the last element, which would equal its first.
    const auto places = [&](Value is_spectrum) {
      const Value first = row * select(is_spectrum, length + 1, length);
      return std::array{first + k, first + select(is_spectrum, length - k, (length - k) % length)};
    };
    const auto read = [&](Value at) {
      const Number z = Numbers(kInput, dtype)[at];
      return Number{z.re, select(is_inverse & (k == 0), 0, z.im)};
    };
    const auto inputs = places(is_inverse), outputs = places(~is_inverse);
    Number twiddle = Numbers(kTable, dtype)[k];
    twiddle.im = select(is_inverse, -twiddle.im, twiddle.im);
    const auto results = fft_steps::untangle(read(inputs[0]), read(inputs[1]), twiddle);
    for (const int i : {1, 0}) Numbers(kOutput, dtype).store(outputs[i], results[i]);
  });
}

class Transformer {
 public:
  explicit Transformer(Device& device) : device_(device) {}

  void run(const runtime::Fft& fft, const runtime::Addresses& at) {
    const std::int64_t length = fft.plan.length;
    const DType positions = fft.outer * fft.inner * (length + 1) <= kMostFor32Bits ? int32 : int64;
    const auto table_at = [&](std::int64_t offset) {
      return to_bits(at.inputs[1] + offset * 2 * element_bytes(fft.dtype));
    };
    const auto run_pass = [&](const FftPass& pass, const fft_steps::Batch& step, double scale) {
      const std::int64_t columns = fft.outer * fft.inner * (length / pass.length);
      const bool has_runs = pass.done * fft.inner > 1;
      launch(
          {to_bits(fft.dtype), to_bits(positions), to_bits(pass.length), to_bits(pass.rest > 1),
           to_bits(has_runs)},
          positions, [&] { PassKernel(pass, fft.dtype, has_runs).trace(); },
          {to_bits(step.input.data), to_bits(step.output.data), table_at(pass.roots),
           to_bits(columns), to_bits(pass.rest), to_bits(pass.done * fft.inner),
           to_bits(fft.is_inverse), encode(scale, fft.dtype)},
          divide_up(columns, columns_per_group(pass, fft.dtype)));
    };
    const auto untangle = [&](const fft_steps::Batch& step) {
      const std::int64_t pairs = fft.outer * (length / 2 + 1);
      launch(
          {to_bits(fft.dtype), to_bits(positions)}, positions, [&] { trace_untangling(fft.dtype); },
          {to_bits(step.input.data), to_bits(step.output.data), table_at(fft.plan.real_twiddles),
           to_bits(pairs), to_bits(length), 0, to_bits(fft.is_inverse)},
          divide_up(pairs, ir::kGroupSize));
    };
    // The device runs work in order, so the memory between steps is freed once they are queued.
    fft_steps::run_steps(fft, fft.plan.passes,
                         fft_steps::whole_batch(fft, at.inputs[0], at.outputs[0]),
                         device_.allocator(), run_pass, untangle);
  }

 private:
  void launch(const Key& key, DType positions, const std::function<void()>& trace,
              const Arguments& arguments, std::int64_t groups) {
    check_grid(device_, groups);
    const auto build = [&] {
      ir::Program program;
      const lang::Tracing tracing(program, positions);
      trace();
      ir::verify(program, ir::Stage::kThreads);
      return std::make_shared<Dispatch>(device_, ir::simplify(program), kCount);
    };
    kernels_.get(key, build)->launch(arguments, groups);
  }

  static constexpr std::size_t kKeyWords = 1024;
  /// Complex numbers. It leaves room for their parts, and for a workgroup's columns past the last.
  static constexpr std::int64_t kMostFor32Bits = 1 << 29;

  Device& device_;
  runtime::Cache<Dispatch> kernels_{kKeyWords};
};

}  // namespace
}  // namespace fft_kernels

void add_fft(Device& device) {
  using fft_kernels::Transformer;
  device.implementations.add<runtime::Fft>(
      {.run = std::bind_front(&Transformer::run, std::make_shared<Transformer>(device))});
}

}  // namespace frit::gpu
