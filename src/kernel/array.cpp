#include "frit/kernel/array.hpp"

#include <algorithm>

#include "ir/schedule/loops.hpp"
#include "kernel/storage.hpp"
#include "math/element.hpp"

namespace frit::kernel {
namespace {

using ir::Op;
using Word = lang::Value;

Trace& trace_of(const Storage& storage) {
  Trace& trace = dynamic_cast<Trace&>(graph::KernelTrace::for_value());
  trace.check_visible(storage.block, "an Array");
  return trace;
}

/// The product of the extents from an axis on.
ir::Id count_from(const Storage& storage, std::size_t first) {
  ir::Builder& builder = trace_of(storage).builder();
  ir::Id count = builder.position(1);
  for (std::size_t axis = first; axis < storage.extents.size(); ++axis)
    count = builder.multiply(count, storage.extents[axis]);
  return count;
}

std::size_t axis_of(const Storage& storage, std::int64_t axis) {
  const auto rank = std::ssize(storage.extents);
  if (axis >= -rank && axis < rank) return static_cast<std::size_t>(axis < 0 ? axis + rank : axis);
  trace_of(storage).reject<ValueError>("{} has {} axes, and so no axis {}.", storage.name, rank,
                                       axis);
}

/// One or more neighbours in an array, after the check of their bounds.
class Access {
 public:
  Access(const Storage& storage, const Position& position, std::int64_t width)
      : trace_(trace_of(storage)), storage_(storage), width_(width) {
    const std::size_t rank = storage.extents.size();
    if (position.entries().size() != rank) {
      trace_.reject<IndexError>(
          "{} has {} axes, but the index has {} entries. Give one for each axis.", storage.name,
          rank, position.entries().size());
    }
    if (width < 1 || width > (rank == 0 ? 1 : kMaxLineWidth)) {
      trace_.reject<ValueError>("a line of {} cannot have {} lanes.", storage.name, width);
    }
    for (const Value& entry : position.entries()) index_.push_back(trace_.ids_of(entry)[0]);
    ir::Builder& builder = trace_.builder();
    first_ = builder.position(0);
    for (std::size_t axis = 0; axis < rank; ++axis)
      first_ = builder.add(builder.multiply(first_, storage.extents[axis]), index_[axis]);
    if (rank > 0 && trace_.grid("an Array").checks_bounds) check_bounds();
  }

  Ids load() const {
    note_read();
    Ids ids;
    for (std::int64_t lane = 0; lane < width_; ++lane) {
      ir::Builder& builder = trace_.builder();
      const Word element =
          Word::of(is_valid_ == ir::kNone
                       ? builder.emit(Op::kLoad, {storage_.memory, at(lane)})
                       : builder.emit(Op::kLoadIf, {storage_.memory, at(lane), is_valid_}));
      ids.push_back(
          (is_half(storage_.dtype) ? math::from_half_bits(element, storage_.dtype) : element).id());
    }
    return ids;
  }

  void store(const Ids& ids) const {
    std::int64_t lane = 0;
    for (const ir::Id id : ids) {
      const ir::Id element =
          is_half(storage_.dtype) ? math::to_half_bits(Word::of(id), storage_.dtype).id() : id;
      ir::Builder& builder = trace_.builder();
      if (is_valid_ == ir::kNone) {
        builder.emit(Op::kStore, {storage_.memory, at(lane++), element});
      } else {
        builder.emit(Op::kStoreIf, {storage_.memory, at(lane++), is_valid_, element});
      }
    }
    note_filling();
  }

  void combine(Op op, const Ids& ids) const {
    note_read();
    std::int64_t lane = 0;
    for (const ir::Id id : ids) {
      const Word valid = is_valid_ == ir::kNone ? lang::constant(bool_, true) : Word::of(is_valid_);
      if (is_floating(storage_.dtype) && op != Op::kAdd) {
        combine_as_integers(op, at(lane++), valid, Word::of(id));
      } else {
        emit_atomic(op, at(lane++), valid, Word::of(id));
      }
    }
  }

 private:
  ir::Id at(std::int64_t lane) const {
    return trace_.builder().add(first_, trace_.builder().position(lane));
  }

  void check_bounds() {
    std::vector<Word> fits;
    for (std::size_t axis = 0; axis < index_.size(); ++axis) {
      const Word index = Word::of(index_[axis]);
      const Word end = Word::of(trace_.builder().subtract(storage_.extents[axis],
                                                          trace_.builder().position(reach(axis))));
      fits.push_back((index >= 0) & (index < end));
      is_valid_ = (axis == 0 ? fits[0] : Word::of(is_valid_) & fits[axis]).id();
    }
    emit_if_rarely(trace_.builder(), (~Word::of(is_valid_)).id(), [&] {
      for (std::size_t axis = 0; axis < index_.size(); ++axis) report(axis, ~fits[axis]);
      for (Block& block : trace_.blocks()) {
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
    const std::string site = fmt::format("axis {} of {}", axis, storage_.name);
    const std::int64_t number = std::ranges::find(grid.sites, site) - grid.sites.begin();
    if (number == std::ssize(grid.sites)) grid.sites.push_back(site);
    const Word index = Word::of(index_[axis]);
    const Word extent = Word::of(storage_.extents[axis]);
    const Word first_outside =
        reach(axis) == 0 ? index : select(index < 0, index, max(index, extent));
    ir::Builder& builder = trace_.builder();
    builder.emit(Op::kStoreIf,
                 {grid.faults, builder.position(2 * number), is_wrong.id(), (extent + 1).id()});
    builder.emit(Op::kStoreIf, {grid.faults, builder.position(2 * number + 1), is_wrong.id(),
                                first_outside.id()});
  }

  void emit_atomic(Op op, ir::Id position, Word condition, Word value) const {
    trace_.builder().emit(Op::kAtomic, {storage_.memory, position, condition.id(), value.id()},
                          static_cast<std::uint64_t>(op));
  }

  // Positive floats are ordered as their bits are as signed integers, and negative ones the other
  // way round as unsigned ones. NaN gets the sign that puts it at the winning end.
  void combine_as_integers(Op op, ir::Id position, Word valid, Word value) const {
    const DType signed_type = signed_of_size(size_of(storage_.dtype));
    const Word raw = bitcast(value, signed_type);
    const Word bits =
        select(value == value, raw,
               op == Op::kMax ? raw & highest_of(signed_type) : raw | lowest_of(signed_type));
    emit_atomic(op, position, valid & (bits >= 0), bits);
    emit_atomic(op == Op::kMax ? Op::kMin : Op::kMax, position, valid & (bits < 0),
                bitcast(bits, unsigned_of_size(size_of(signed_type))));
  }

  void note_read() const {
    if (storage_.kind == Storage::Kind::kOutput)
      trace_.grid("an Array").read_outputs.insert(storage_.number);
  }

  /// Notes a store at the thread's own index, which may make the output's initial values needless.
  void note_filling() const {
    if (storage_.kind != Storage::Kind::kOutput) return;
    const Ids& own = trace_.grid("an Array").indices;
    if (index_ == own) trace_.block().fills.emplace(storage_.number, 0);
    if (index_.size() != own.size() + 1 || !std::equal(own.begin(), own.end(), index_.begin()))
      return;
    const ir::Instruction& last = trace_.builder().program()[index_.back()];
    if (last.op == Op::kConstant && last.immediate == 0)
      trace_.block().fills.emplace(storage_.number, width_);
  }

  Trace& trace_;
  const Storage& storage_;
  std::int64_t width_;
  Ids index_;
  ir::Id first_ = ir::kNone;
  ir::Id is_valid_ = ir::kNone;
};

Ids ids_to_write(const Storage& storage, const Operand& operand) {
  Trace& trace = trace_of(storage);
  if (storage.kind == Storage::Kind::kInput) {
    trace.reject<ValueError>(
        "{} is an input, and cannot be written. Pass the tensor as an output, which starts as its "
        "copy.",
        storage.name);
  }
  const Tensor value = trace.converted(operand, storage.dtype, storage.name);
  if (value.ndim() > 1)
    trace.reject<ValueError>("only a value or a line can be stored, not the shape {}.",
                             value.shape());
  return trace.ids_of(value);
}

void combine_atomically(const Storage& storage, const Position& position, Op op,
                        const Operand& value) {
  if (size_of(storage.dtype) < 4) {
    trace_of(storage).reject<TypeError>("atomics need a dtype of 32 or 64 bits, but {} is {}.",
                                        storage.name, storage.dtype);
  }
  const Ids ids = ids_to_write(storage, value);
  Access(storage, position, std::ssize(ids)).combine(op, ids);
}

}  // namespace

Position::Position(std::span<const Operand> index) {
  const Trace& trace = dynamic_cast<Trace&>(graph::KernelTrace::for_value());
  for (const Operand& entry : index) entries_.push_back(trace.as_index(entry, "an index"));
}

DType Array::dtype() const { return storage_->dtype; }
std::int64_t Array::ndim() const { return std::ssize(storage_->extents); }

Value Array::shape(std::int64_t axis) const {
  return trace_of(*storage_).weak_value_of(storage_->extents[axis_of(*storage_, axis)]);
}

Value Array::stride(std::int64_t axis) const {
  return trace_of(*storage_).weak_value_of(count_from(*storage_, axis_of(*storage_, axis) + 1));
}

Value Array::size() const { return trace_of(*storage_).weak_value_of(count_from(*storage_, 0)); }

Array Array::flat() const {
  Storage flattened = *storage_;
  flattened.name = "the flattened " + storage_->name;
  flattened.extents = {count_from(*storage_, 0)};
  flattened.block = trace_of(*storage_).block().serial;
  return Array(std::make_shared<Storage>(std::move(flattened)));
}

Value Array::operator[](const Position& position) const {
  return trace_of(*storage_).value_of(Access(*storage_, position, 1).load(), dtype());
}

Line Array::line(const Position& position, std::int64_t width) const {
  return trace_of(*storage_).value_of(Access(*storage_, position, width).load(), dtype(), {width});
}

Place Array::at(const Position& position) const { return {*this, position}; }

void Place::operator=(const Operand& value) && {  // NOLINT(misc-unconventional-assign-operator)
  const Ids ids = ids_to_write(*array_.storage_, value);
  Access(*array_.storage_, position_, std::ssize(ids)).store(ids);
}

void Place::update(Tensor (*op)(const Operand&, const Operand&), const Operand& value) {
  const bool is_line = value.tensor() != nullptr && value.tensor()->ndim() > 0;
  const Tensor before =
      is_line ? array_.line(position_, value.tensor()->size()) : array_[position_];
  std::move(*this) = op(before, value);
}

void Place::atomic_add(const Operand& value) && {
  combine_atomically(*array_.storage_, position_, Op::kAdd, value);
}
void Place::atomic_min(const Operand& value) && {
  combine_atomically(*array_.storage_, position_, Op::kMin, value);
}
void Place::atomic_max(const Operand& value) && {
  combine_atomically(*array_.storage_, position_, Op::kMax, value);
}

}  // namespace frit::kernel
