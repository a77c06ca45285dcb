#include "backends/gpu/integer_kernels.hpp"

#include <vector>

#include "ir/core/threads.hpp"
#include "ir/passes/passes.hpp"
#include "lang/blocks.hpp"
#include "lang/threads.hpp"
#include "runtime/quantized.hpp"

namespace frit::gpu {
namespace integer_kernels {
namespace {

using enum IntegerArgument;
using ir::kGroupSize;
using lang::Array;
using lang::barrier;
using lang::Value;
using lang::when;
using runtime::IntegerMatmul;
using Values = std::vector<Value>;

constexpr int kRun = IntegerMatmul::kRoundedRun, kEachByte = 0x01010101;

Value count(IntegerArgument which) {
  return Value::of(lang::Tracing::builder().emit(ir::Op::kArgument, int64, {}, to_bits(which)));
}

Array array(IntegerArgument which, DType dtype) {
  return {lang::Tracing::builder().emit(ir::Op::kBuffer, dtype, {}, to_bits(which))};
}

/// A position in a small array, from a thread's number.
Value small(Value position) { return cast(position, int32); }

Values load_all(const Array& from, Value first, int length) {
  Values values;
  values.reserve(length);
  for (int i = 0; i < length; ++i) values.push_back(from[first + i]);
  return values;
}

/// The bits of the largest magnitude, in which a NaN is larger than all.
Value reach_of(const Values& values) {
  Value largest = lang::constant(int32, 0);
  for (const Value& each : values) largest = max(largest, bitcast(each, int32) & 0x7fffffff);
  return largest;
}

Value step_for(Value reach_bits) {
  const Value reach = bitcast(reach_bits, float32);
  return max(reach / IntegerMatmul::kMostInteger, IntegerMatmul::kLeastStep) + reach * 0;
}

/// The low bytes of four integers, as one word.
Value pack(const auto& integer) {
  Value word = integer(0) & 0xff;
  for (int i = 1; i < 4; ++i) word = word | (integer(i) & 0xff) << 8 * i;
  return word;
}

Values round_to_quads(const Values& values, Value step) {
  const Value inverse = 1 / step;
  Values quads;
  for (std::size_t first = 0; first < values.size(); first += 4)
    quads.push_back(
        pack([&](int i) { return cast(round_even(values[first + i] * inverse), int32); }));
  return quads;
}

/// A block in the device's memory.
struct StoredBlock {
  Value byte(Value position) const { return cast(array(kWeight, uint8)[first + position], int32); }
  /// From an even position.
  Value two_bytes(Value position) const {
    if (!is_even) return byte(position) | byte(position + 1) << 8;
    return cast(array(kWeight, uint16)[(first >> 1) + (position >> 1)], int32);
  }

  Value bits(const BitField& field, Value item) const {
    const Value position = field.position(item);
    return byte(cast(position >> 3, int64)) >> (position & 7) & field.mask();
  }
  /// Those of four items, from a multiple of four on, each in a byte.
  Value four_bits(const BitField& field, Value item) const {
    if (field.run < 4) return pack([&](int i) { return bits(field, item + i); });
    const Value position = field.position(item), at = cast(position >> 3, int64);
    const Value word = two_bytes(at) | two_bytes(at + 2) << 16;
    return field.bits == 8 ? word : word >> (position & 7) & field.mask() * kEachByte;
  }

  Value half(int at) const { return lang::half_from_bits(two_bytes(lang::constant(int64, at))); }
  Value power_of_two(int at) const { return lang::power_of_two_from_byte(byte(at)); }
  static Value lookup(const CodeTable& table, Value code) {
    const std::vector<double> entries(table.begin(), table.end());
    return cast(lang::lookup(entries, float32, code), int32);
  }
  static Value to_float(Value integer) { return cast(integer, float32); }

  Value first;
  bool is_even;
};

/// One group of one of the weight's rows.
struct Group {
  Values quads;
  Value scale, offset;
};

class Tracer {
 public:
  Tracer(const IntegerKernel& kernel, bool has_dot_bytes)
      : format_(*kernel.format),
        is_even_(kernel.is_even && format_.bytes % 2 == 0),
        has_dot_bytes_(has_dot_bytes) {}

  // In each turn, a thread takes one group of a few columns. Then a thread for each column adds up.
  void multiply_one_row() const {
    constexpr int kColumns = IntegerKernel::kColumnsOfOneRow, kGroups = 64, kPitch = kGroups + 1;
    constexpr int kSideBySide = kGroupSize / kGroups;
    const Value parts = (columns_ + (kColumns - 1)) / kColumns, row = lang::group_index() / parts;
    const Value left = lang::group_index() % parts * kColumns;
    const Value own = thread_ & (kGroups - 1), own_column = thread_ >> BitField::log2(kGroups);
    const Array quads = lang::shared_array(quads_ * kPitch, int32);
    const Array steps = lang::shared_array(kGroups, float32),
                totals = lang::shared_array(kGroups, float32);
    const Array terms = lang::shared_array(kColumns * kPitch, float32);
    const Array offsets = lang::shared_array(kColumns * kPitch, float32);
    const Array sum = lang::private_array(1, float32);
    sum.at(0) = 0;
    lang::loop(0, groups_, kGroups, [&](Value first) {
      std::vector<Group> weights;
      for (int column = 0; column < kColumns; column += kSideBySide)
        weights.push_back(load_group(left + own_column + column, first + own));
      round_in_workgroup(row, first, quads, kPitch, steps);
      Values x;
      for (int quad = 0; quad < quads_; ++quad) x.push_back(quads[quad * kPitch + own]);
      for (Value place = own_column * kPitch + own; const Group& weight : weights) {
        terms.at(place) = dot(x, weight.quads) * weight.scale;
        if (has_offsets_) offsets.at(place) = weight.offset;
        place = place + kSideBySide * kPitch;
      }
      if (has_offsets_) totals.at(own, own_column == 0) = total_of(x) * steps[own];
      barrier();
      when(thread_ < kColumns, [&] {
        lang::repeat(kGroups, [&](Value group) {
          const Value place = thread_ * kPitch + group;
          Value next = fma(terms[place], steps[group], sum[0]);
          if (has_offsets_) next = fma(totals[group], offsets[place], next);
          sum.at(0) = select(small(group) < small(min(groups_ - first, kGroups)), next, sum[0]);
        });
      });
    });
    array(kResult, float32)
        .at(row * columns_ + left + thread_, (thread_ < kColumns) & (left + thread_ < columns_)) =
        sum[0];
  }

  // In each turn, a thread brings one group of each operand into workgroup memory.
  void multiply_tiles() const {
    const Value parts = (columns_ + (kSide - 1)) / kSide;
    const Value top = lang::group_index() / parts * kSide,
                left = lang::group_index() % parts * kSide;
    const Value own_row = (thread_ >> 4) * kOwn, own_column = (thread_ & 15) * kOwn;
    const Staged x = make_room(), weight = make_room();
    const Array sums = lang::private_array(kOwn * kOwn, float32);
    lang::repeat(kOwn * kOwn, [&](Value i) { sums.at(i) = 0; });
    lang::loop(0, groups_, kDepth, [&](Value first) {
      const Value item = thread_ >> 2, group = thread_ & (kDepth - 1);
      const Group of_x = load_rounded(top + item, first + group);
      const Group of_weight = load_group(left + item, first + group);
      barrier();
      stage(of_x, x, group * kTilePitch + item);
      stage(of_weight, weight, group * kTilePitch + item);
      barrier();
      lang::loop(0, min(groups_ - first, kDepth), 1, [&](Value each) {
        add_products(unstage(x, each * kTilePitch + own_row),
                     unstage(weight, each * kTilePitch + own_column), sums);
      });
    });
    lang::repeat(kOwn * kOwn, [&](Value i) {
      const Value row = top + own_row + i / kOwn, column = left + own_column + i % kOwn;
      array(kResult, float32).at(row * columns_ + column, (row < rows_) & (column < columns_)) =
          sums[i];
    });
  }

 private:
  /// A thread has a square of a tile's sums. The pitch spreads its groups over the banks.
  static constexpr int kSide = IntegerKernel::kTileSide, kOwn = 4, kDepth = 4,
                       kTilePitch = kSide + 8;
  static_assert(kSide * kDepth == kGroupSize && kSide * kSide == kGroupSize * kOwn * kOwn);

  struct Staged {
    Array quads, scales, offsets;
  };

  Value dot(const Values& a, const Values& b) const {
    Value sum = lang::constant(int32, 0);
    for (std::size_t i = 0; i < a.size(); ++i) {
      if (has_dot_bytes_) {
        sum = Value::of(
            lang::Tracing::builder().emit(ir::Op::kDotBytes, {a[i].id(), b[i].id(), sum.id()}));
        continue;
      }
      for (int shift = 0; shift < 32; shift += 8)
        sum = sum + (a[i] << shift >> 24) * (b[i] << shift >> 24);
    }
    return cast(sum, float32);
  }

  Value total_of(const Values& quads) const {
    return dot(quads, Values(quads.size(), lang::constant(int32, kEachByte)));
  }

  /// As `SmallIntegers::read` gives them. Adding 128 keeps each byte from borrowing from the next.
  Value four_integers(const StoredBlock& block, Value item) const {
    const SmallIntegers& integers = format_.integers;
    Value codes = block.four_bits(integers.low, item);
    if (integers.high.bits > 0)
      codes = codes | block.four_bits(integers.high, item) << integers.low.bits;
    if (integers.has_table)
      return pack(
          [&](int i) { return StoredBlock::lookup(integers.table, codes >> 8 * i & 0xff); });
    if (integers.zero == 0) return codes;
    return (codes + (128 - integers.zero) * kEachByte) ^ ~(127 * kEachByte);
  }

  /// Past the last column or group, it gives that one again.
  Group load_group(Value column, Value number) const {
    const int in_block = format_.size / format_.group;
    const Value real = min(number, groups_ - 1), blocks = groups_ >> BitField::log2(in_block);
    const StoredBlock block{
        (min(column, columns_ - 1) * blocks + (real >> BitField::log2(in_block))) * format_.bytes,
        is_even_};
    const Value group = small(real) & (in_block - 1);
    Values quads;
    for (int quad = 0; quad < quads_; ++quad)
      quads.push_back(four_integers(block, group * format_.group + 4 * quad));
    const Value scale = format_.scale.read(block, group);
    return {quads, scale, has_offsets_ ? format_.offset.read(block, group) : scale};
  }

  /// A group of rounded x. Its scale is its step, and its offset is that times its total.
  Group load_rounded(Value row, Value number) const {
    const Value group = min(row, rows_ - 1) * groups_ + min(number, groups_ - 1);
    const Values quads = load_all(array(kQuads, int32), group * quads_, quads_);
    const Value step = array(kSteps, float32)[group >> BitField::log2(kRun / format_.group)];
    return {quads, step, total_of(quads) * step};
  }

  /// Rounds a group for every four threads, from that one on.
  void round_in_workgroup(Value row, Value first, const Array& quads, int pitch,
                          const Array& steps) const {
    const int share = format_.group / 4, in_run = kRun / share;
    const Value length = count(kRuns) * kRun, group = thread_ >> 2, part = thread_ & 3;
    const Values values = load_all(
        array(kX, float32),
        row * length + min(first * format_.group + thread_ * share, length - share), share);
    const Array reaches = lang::shared_array(kGroupSize, int32);
    reaches.at(thread_) = reach_of(values);
    barrier();
    const Value step = step_for(reach_of(load_all(reaches, thread_ & -in_run, in_run)));
    for (Value place = part * (share / 4) * pitch + group;
         const Value& quad : round_to_quads(values, step)) {
      quads.at(place) = quad;
      place = place + pitch;
    }
    steps.at(group, part == 0) = step;
    barrier();
  }

  Staged make_room() const {
    constexpr int kItems = kDepth * kTilePitch;
    return {lang::shared_array(quads_ * kItems, int32), lang::shared_array(kItems, float32),
            lang::shared_array(kItems, float32)};
  }

  void stage(const Group& group, const Staged& into, Value place) const {
    for (int quad = 0; quad < quads_; ++quad)
      into.quads.at(place + quad * kDepth * kTilePitch) = group.quads[quad];
    into.scales.at(place) = group.scale;
    if (has_offsets_) into.offsets.at(place) = group.offset;
  }

  std::vector<Group> unstage(const Staged& from, Value first) const {
    std::vector<Group> groups;
    for (int i = 0; i < kOwn; ++i) {
      Values quads;
      for (int quad = 0; quad < quads_; ++quad)
        quads.push_back(from.quads[first + (i + quad * kDepth * kTilePitch)]);
      groups.push_back(
          {quads, from.scales[first + i], (has_offsets_ ? from.offsets : from.scales)[first + i]});
    }
    return groups;
  }

  void add_products(const std::vector<Group>& rows, const std::vector<Group>& columns,
                    const Array& sums) const {
    for (int own = 0; const Group& x : rows) {
      for (const Group& weight : columns) {
        const Value sum = fma(dot(x.quads, weight.quads) * weight.scale, x.scale, sums[own]);
        sums.at(own++) = has_offsets_ ? fma(x.offset, weight.offset, sum) : sum;
      }
    }
  }

  const BlockFormat& format_;
  bool is_even_, has_dot_bytes_, has_offsets_ = format_.offset.exists();
  /// The words of a group.
  int quads_ = format_.group / 4;
  Value thread_ = lang::local_index(), rows_ = count(kRows), columns_ = count(kColumns);
  /// The groups of a row.
  Value groups_ = count(kRuns) * (kRun / format_.group);
};

void round_runs() {
  const Value run = lang::group_index() * kGroupSize + lang::local_index();
  when(run < count(kRows) * count(kRuns), [&] {
    const Values values = load_all(array(kX, float32), run * kRun, kRun);
    const Value step = step_for(reach_of(values));
    array(kSteps, float32).at(run) = step;
    for (int number = 0; const Value& quad : round_to_quads(values, step))
      array(kQuads, int32).at(run * (kRun / 4) + number++) = quad;
  });
}

}  // namespace
}  // namespace integer_kernels

ir::Program trace_integer_kernel(const IntegerKernel& kernel, bool has_dot_bytes) {
  using integer_kernels::Tracer;
  ir::Program program;
  const lang::Tracing tracing(program);
  switch (kernel.job) {
    case IntegerKernel::Job::kOneRow: Tracer(kernel, has_dot_bytes).multiply_one_row(); break;
    case IntegerKernel::Job::kRound: integer_kernels::round_runs(); break;
    case IntegerKernel::Job::kTiles: Tracer(kernel, has_dot_bytes).multiply_tiles(); break;
  }
  ir::verify(program, ir::Stage::kThreads);
  return ir::simplify(program);
}

}  // namespace frit::gpu
