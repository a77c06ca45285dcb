#include "frit/kernel/array.hpp"

#include <algorithm>
#include <numeric>

#include "ir/schedule/loops.hpp"
#include "kernel/trace.hpp"
#include "math/element.hpp"

namespace frit::kernel {
namespace {

using ir::Op;
using Word = lang::Value;

Trace& trace_of(const TracedArray& array) {
  Trace& trace = dynamic_cast<Trace&>(graph::KernelTrace::for_value());
  trace.check_visible(array.block, "an Array");
  return trace;
}

/// The product of the extents from an axis on.
ir::Id count_from(const TracedArray& array, std::size_t first) {
  ir::Builder& builder = trace_of(array).builder();
  ir::Id count = builder.position(1);
  for (std::size_t axis = first; axis < array.extents.size(); ++axis)
    count = builder.multiply(count, array.extents[axis]);
  return count;
}

std::size_t axis_of(const TracedArray& array, std::int64_t axis) {
  const auto rank = std::ssize(array.extents);
  if (axis >= -rank && axis < rank) return static_cast<std::size_t>(axis < 0 ? axis + rank : axis);
  trace_of(array).reject<ValueError>("{} has {} axes, and so no axis {}.", array.name, rank, axis);
}

/// One or more neighbours in an array, after the check of their bounds.
class CheckedAccess {
 public:
  CheckedAccess(const TracedArray& array, const Position& position, std::int64_t width)
      : trace_(trace_of(array)), traced_(array), width_(width) {
    const std::size_t rank = array.extents.size();
    if (position.entries().size() != rank) {
      trace_.reject<IndexError>(
          "{} has {} axes, but the index has {} entries. Give one for each axis.", array.name, rank,
          position.entries().size());
    }
    if (width < 1 || width > (rank == 0 ? 1 : kMaxLineWidth)) {
      trace_.reject<ValueError>("a line of {} cannot have {} lanes.", array.name, width);
    }
    for (const Tensor& entry : position.entries()) index_.push_back(trace_.ids_of(entry)[0]);
    ir::Builder& builder = trace_.builder();
    first_ = builder.position(0);
    for (std::size_t axis = 0; axis < rank; ++axis)
      first_ = builder.add(builder.multiply(first_, array.extents[axis]), index_[axis]);
    if (rank > 0 && trace_.grid("an Array").checks_bounds) check_bounds();
  }

  Ids load() const {
    note_read();
    Ids ids;
    for (std::int64_t lane = 0; lane < width_; ++lane) {
      const Word element = traced_.elements.load(at(lane), is_valid_);
      ids.push_back(
          (is_half(traced_.dtype) ? math::from_half_bits(element, traced_.dtype) : element).id());
    }
    return ids;
  }

  void store(const Ids& ids) const {
    std::int64_t lane = 0;
    for (const ir::Id id : ids) {
      const Word element = Word::of(id);
      traced_.elements.at(at(lane++), is_valid_) =
          is_half(traced_.dtype) ? math::bits_of_half(element, traced_.dtype) : element;
    }
    note_filling();
  }

  void combine(Op op, const Ids& ids) const {
    note_read();
    std::int64_t lane = 0;
    for (const ir::Id id : ids) {
      const Word valid = is_valid_ ? *is_valid_ : lang::constant(bool_, true);
      if (is_floating(traced_.dtype) && op != Op::kAdd) {
        combine_as_integers(op, at(lane++), valid, Word::of(id));
      } else {
        emit_atomic(op, at(lane++), valid, Word::of(id));
      }
    }
  }

 private:
  Word at(std::int64_t lane) const {
    return Word::of(trace_.builder().add(first_, trace_.builder().position(lane)));
  }

  void check_bounds() {
    std::vector<Word> fits;
    for (std::size_t axis = 0; axis < index_.size(); ++axis) {
      const Word index = Word::of(index_[axis]);
      const Word end = Word::of(
          trace_.builder().subtract(traced_.extents[axis], trace_.builder().position(reach(axis))));
      fits.push_back((index >= 0) & (index < end));
    }
    is_valid_ = std::accumulate(fits.begin() + 1, fits.end(), fits[0], std::bit_and());
    emit_if_rarely(trace_.builder(), (~*is_valid_).id(), [&] {
      for (std::size_t axis = 0; axis < index_.size(); ++axis) report(axis, ~fits[axis]);
      for (TracedBlock& block : trace_.blocks()) {
        if (block.has_faulted == ir::kNone) continue;
        trace_.builder().emit(Op::kWrite, {block.has_faulted, lang::constant(bool_, true).id()});
        block.may_fault = true;
      }
    });
  }

  /// How far past the index the access goes along an axis.
  std::int64_t reach(std::size_t axis) const { return axis + 1 == index_.size() ? width_ - 1 : 0; }

  void report(std::size_t axis, Word is_wrong) const {
    Grid& grid = trace_.grid("an Array");
    const std::string site = fmt::format("axis {} of {}", axis, traced_.name);
    const std::int64_t number = std::ranges::find(grid.sites, site) - grid.sites.begin();
    if (number == std::ssize(grid.sites)) grid.sites.push_back(site);
    const Word index = Word::of(index_[axis]);
    const Word extent = Word::of(traced_.extents[axis]);
    const Word first_outside =
        reach(axis) == 0 ? index : select(index < 0, index, max(index, extent));
    const lang::Array faults{grid.faults};
    faults.at(2 * number, is_wrong) = extent + 1;
    faults.at(2 * number + 1, is_wrong) = first_outside;
  }

  void emit_atomic(Op op, Word position, Word condition, Word value) const {
    trace_.builder().emit(Op::kAtomic,
                          {traced_.elements.memory, position.id(), condition.id(), value.id()},
                          static_cast<std::uint64_t>(op));
  }

  // Positive floats are ordered as their bits are as signed integers, and negative ones the other
  // way round as unsigned ones. NaN gets the sign that puts it at the winning end.
  void combine_as_integers(Op op, Word position, Word valid, Word value) const {
    const DType signed_type = signed_of_size(size_of(traced_.dtype));
    const Word raw = bitcast(value, signed_type);
    const Word bits =
        select(value == value, raw,
               op == Op::kMax ? raw & highest_of(signed_type) : raw | lowest_of(signed_type));
    emit_atomic(op, position, valid & (bits >= 0), bits);
    emit_atomic(op == Op::kMax ? Op::kMin : Op::kMax, position, valid & (bits < 0),
                bitcast(bits, unsigned_of_size(size_of(signed_type))));
  }

  void note_read() const {
    if (traced_.kind == TracedArray::Kind::kOutput)
      trace_.grid("an Array").read_outputs.insert(traced_.number);
  }

  /// Notes a store at the thread's own index, which may make the output's initial values needless.
  void note_filling() const {
    if (traced_.kind != TracedArray::Kind::kOutput) return;
    const Ids& own = trace_.grid("an Array").indices;
    if (index_ == own) trace_.block().fills.emplace(traced_.number, 0);
    if (index_.size() != own.size() + 1 || !std::equal(own.begin(), own.end(), index_.begin()))
      return;
    const ir::Instruction& last = trace_.builder().program()[index_.back()];
    if (last.op == Op::kConstant && last.immediate == 0)
      trace_.block().fills.emplace(traced_.number, width_);
  }

  Trace& trace_;
  const TracedArray& traced_;
  std::int64_t width_;
  Ids index_;
  ir::Id first_ = ir::kNone;
  /// Absent without bounds checks.
  std::optional<Word> is_valid_;
};

Ids ids_to_write(const TracedArray& array, const Operand& operand) {
  Trace& trace = trace_of(array);
  if (array.kind == TracedArray::Kind::kInput) {
    trace.reject<ValueError>(
        "{} is an input, and cannot be written. Pass the tensor as an output, which starts as its "
        "copy.",
        array.name);
  }
  const Tensor value = trace.converted(operand, array.dtype, array.name);
  if (value.ndim() > 1)
    trace.reject<ValueError>("only a value or a line can be stored, not the shape {}.",
                             value.shape());
  return trace.ids_of(value);
}

void combine_atomically(const TracedArray& array, const Position& position, Op op,
                        const Operand& value) {
  if (array.kind == TracedArray::Kind::kPrivate)
    trace_of(array).reject<ValueError>("{} has one thread, and no atomics. Use +=.", array.name);
  if (size_of(array.dtype) < 4) {
    trace_of(array).reject<TypeError>("atomics need a dtype of 32 or 64 bits, but {} is {}.",
                                      array.name, array.dtype);
  }
  const Ids ids = ids_to_write(array, value);
  CheckedAccess(array, position, std::ssize(ids)).combine(op, ids);
}

}  // namespace

Position::Position(std::span<const Operand> index) {
  const Trace& trace = dynamic_cast<Trace&>(graph::KernelTrace::for_value());
  for (const Operand& entry : index) entries_.push_back(trace.as_index(entry, "an index"));
}

DType Array::dtype() const { return traced_->dtype; }
std::int64_t Array::ndim() const { return std::ssize(traced_->extents); }

Value Array::shape(std::int64_t axis) const {
  return trace_of(*traced_).weak_value_of(traced_->extents[axis_of(*traced_, axis)]);
}

Value Array::stride(std::int64_t axis) const {
  return trace_of(*traced_).weak_value_of(count_from(*traced_, axis_of(*traced_, axis) + 1));
}

Value Array::size() const { return trace_of(*traced_).weak_value_of(count_from(*traced_, 0)); }

Array Array::flat() const {
  TracedArray flattened = *traced_;
  flattened.name = "the flattened " + traced_->name;
  flattened.extents = {count_from(*traced_, 0)};
  flattened.block = trace_of(*traced_).block().serial;
  return Array(std::make_shared<TracedArray>(std::move(flattened)));
}

Value Array::operator[](const Position& position) const {
  return trace_of(*traced_).value_of(CheckedAccess(*traced_, position, 1).load(), dtype());
}

Line Array::line(const Position& position, std::int64_t width) const {
  return trace_of(*traced_).value_of(CheckedAccess(*traced_, position, width).load(), dtype(),
                                     {width});
}

ElementRef Array::at(const Position& position) const { return {*this, position}; }

void ElementRef::operator=(
    const Operand& value) && {  // NOLINT(misc-unconventional-assign-operator)
  const Ids ids = ids_to_write(*array_.traced_, value);
  CheckedAccess(*array_.traced_, position_, std::ssize(ids)).store(ids);
}

void ElementRef::update(Tensor (*op)(const Operand&, const Operand&), const Operand& value) {
  const bool is_line = value.tensor() != nullptr && value.tensor()->ndim() > 0;
  const Value before = is_line ? array_.line(position_, value.tensor()->size()) : array_[position_];
  std::move(*this) = op(before, value);
}

void ElementRef::atomic_add(const Operand& value) && {
  combine_atomically(*array_.traced_, position_, Op::kAdd, value);
}
void ElementRef::atomic_min(const Operand& value) && {
  combine_atomically(*array_.traced_, position_, Op::kMin, value);
}
void ElementRef::atomic_max(const Operand& value) && {
  combine_atomically(*array_.traced_, position_, Op::kMax, value);
}

}  // namespace frit::kernel
