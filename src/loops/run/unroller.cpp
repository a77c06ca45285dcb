#include "loops/run/unroller.hpp"

#include <algorithm>
#include <utility>

#include "kernel/terms.hpp"
#include "loops/loop_call.hpp"
#include "ops/indexing/index_check.hpp"

namespace frit::loops {
namespace {

using graph::Kind;
using graph::Node;
using ir::Id;
using ir::Op;

Key key_of(const NodeElement& element) {
  Key key{reinterpret_cast<std::uintptr_t>(element.node),
          reinterpret_cast<std::uintptr_t>(element.step), to_bits(element.at.offset)};
  key.insert(key.end(), element.at.strides.begin(), element.at.strides.end());
  return key;
}

/// Sets the axis's stride to 0, and gives what it was.
std::int64_t take_stride(Layout& layout, std::size_t axis) {
  return std::exchange(layout.strides[axis], 0);
}

std::size_t number_among(std::span<const Ref<Node>> nodes, const Node* node) {
  return static_cast<std::size_t>(std::ranges::find(nodes, node, &Ref<Node>::get) - nodes.begin());
}

}  // namespace

const Loop* short_loop_in(const Node& call, std::int64_t systems) {
  constexpr std::int64_t kMostSteps = 512;
  const auto* inner = dynamic_cast<const LoopCall*>(call.primitive.get());
  const bool is_short =
      inner != nullptr && !inner->loop.condition && inner->loop.length <= kMostSteps / systems;
  return is_short ? &inner->loop : nullptr;
}

Unroller::Unroller(const Loop& loop, std::vector<bool> is_in_memory, std::size_t most_operations,
                   fusion::FusedKernel& kernel)
    : loop_(loop),
      is_in_memory_(std::move(is_in_memory)),
      most_operations_(most_operations),
      kernel_(kernel) {
  for (const Ref<Node>& each : loop.body.parameters)
    parameters_.emplace(each.get(), parameters_.size());
}

Id Unroller::value_of(NodeElement element) {
  struct Unfinished {
    NodeElement element;
    Operands operands;
    std::vector<Id> values{};
  };
  std::vector<Unfinished> stack;
  Unfinished root{{}, {std::move(element)}};
  while (root.values.empty() && fits()) {
    Unfinished& top = stack.empty() ? root : stack.back();
    if (top.values.size() == top.operands.size()) {
      by_element_[key_of(top.element)] = compute(top.element, top.values);
      stack.pop_back();
      continue;
    }
    NodeElement& next = top.operands[top.values.size()];
    next = follow_moves(std::move(next));
    if (const auto found = by_element_.find(key_of(next)); found != by_element_.end()) {
      top.values.push_back(found->second);
    } else if (fits()) {
      stack.push_back({next, operands_of(next)});
    }
  }
  return fits() ? root.values[0] : ir::kNone;
}

void Unroller::assume(const NodeElement& element, Id value) {
  by_element_[key_of(element)] = value;
}

NodeElement Unroller::through(const NodeElement& element, const Node& input, const Layout& layout) {
  const std::optional<Layout> at = compose(kernel_.shape, element.at, element.node->shape, layout);
  require(at.has_value());
  return {&input, at.value_or(Layout{Strides::filled(kernel_.shape.size(), 0)}), element.step};
}

NodeElement Unroller::spread(const NodeElement& element, const Node& input) {
  return through(element, input, broadcast_layout(input.shape, element.node->shape));
}

Id Unroller::apply(const fusion::Operation& operation) {
  const auto& [op, type, operands, immediate, formula] = operation;
  Key key{to_bits(op) << 8 | to_bits(type), immediate, reinterpret_cast<std::uintptr_t>(formula)};
  key.insert(key.end(), operands.begin(), operands.end());
  const auto [entry, is_new] = by_content_.try_emplace(std::move(key));
  if (is_new) entry->second = kernel_.append(operation);
  return entry->second;
}

NodeElement Unroller::follow_moves(NodeElement element) {
  while (fits_) {
    const Node& node = *element.node;
    const Loop* inner = node.kind() == Kind::kOutput
                            ? short_loop_in(*node.inputs()[1], element_count(kernel_.shape))
                            : nullptr;
    if (inner != nullptr) {
      element = enter(element, *inner);
    } else if (node.kind() == Kind::kTracer && element.step != nullptr) {
      element = argument_for(element);
    } else if (node.kind() == Kind::kView) {
      element = through(element, *node.inputs()[0], *node.layout);
    } else if (node.kind() == Kind::kOverwrite) {
      element = through_overwrite(element);
    } else {
      break;
    }
  }
  return element;
}

NodeElement Unroller::through_overwrite(const NodeElement& element) {
  const Node &node = *element.node, &part = *node.inputs()[0];
  if (auto at = find_in_part(kernel_.shape, element.at, part.shape, *node.layout))
    return {&part, std::move(*at), element.step};
  require(node.inputs().size() > 1 &&
          misses_part(kernel_.shape, element.at, part.shape, *node.layout));
  return {node.inputs().back().get(), element.at, element.step};
}

/// The result that gives an inner loop's output: the last step's for a carry, or else a slice's.
NodeElement Unroller::enter(const NodeElement& output, const Loop& inner) {
  const Node& call = *output.node->inputs()[1];
  const std::size_t number = number_among(call.destinations(), output.node->inputs()[0].get());
  const Node& result = *inner.body.results[number];
  InnerStep step{output.step, &call, &inner, inner.reverse ? 0 : inner.length - 1};
  Layout at = output.at;
  if (number >= inner.carries) {
    step.index = at.offset / result.size;
    at.offset %= result.size;
    require(compose(kernel_.shape, output.at, {inner.length, result.size}, {{0, 1}}) == at);
  }
  return {&result, at, &*inner_steps_.insert(step).first};
}

/// What an inner loop's parameter stands for: a result of the step before, or an input.
NodeElement Unroller::argument_for(const NodeElement& parameter) {
  InnerStep step = *parameter.step;
  const Loop& inner = *step.loop;
  const std::size_t number = number_among(inner.body.parameters, parameter.node);
  NodeElement input{step.call->inputs()[number].get(), parameter.at, step.outer};
  if (number >= inner.carries) {
    if (number < inner.carries + inner.scanned)
      input.at.offset += step.index * parameter.node->size;
    return input;
  }
  step.index += inner.reverse ? 1 : -1;
  if (step.index < 0 || step.index == inner.length) return input;
  return {inner.body.results[number].get(), parameter.at, &*inner_steps_.insert(step).first};
}

/// Counts operands as they are listed, which may be long before any becomes an operation.
bool Unroller::has_room(std::int64_t count) {
  constexpr std::size_t kMostOperandsPerOperation = 4;
  operands_listed_ += static_cast<std::size_t>(count);
  return require(operands_listed_ <= kMostOperandsPerOperation * most_operations_);
}

void Unroller::add_line(Operands& operands, NodeElement first, std::int64_t stride,
                        std::int64_t count) {
  if (!has_room(count)) return;
  for (std::int64_t i = 0; i < count; ++i, first.at.offset += stride) operands.push_back(first);
}

/// It must be the same in all systems. Otherwise a scatter of one element would be work for each.
std::int64_t Unroller::index_along_axis(const NodeElement& element) {
  const Node& node = *element.node;
  const Layout along{with_extent(Strides::filled(node.shape.size(), 0), node.axis(), 1)};
  const Layout index = through(element, node, along).at;
  require(index.strides == Strides::filled(index.strides.size(), 0));
  return index.offset;
}

Unroller::Table Unroller::table_of(const NodeElement& gather) {
  const Node& source = *gather.node->inputs()[0];
  NodeElement table{&source, contiguous_layout(source.shape), gather.step};
  for (;;) {
    const Node& node = *table.node;
    if (node.kind() == Kind::kTracer && table.step != nullptr) {
      table = argument_for(table);
      continue;
    }
    if (node.kind() != Kind::kView) break;
    std::optional<Layout> below = compose(source.shape, table.at, node.shape, *node.layout);
    if (!below) break;
    table = {node.inputs()[0].get(), std::move(*below), table.step};
  }
  const std::int64_t stride = take_stride(table.at, gather.node->axis());
  table.at = through(gather, *table.node, table.at).at;
  return {table, stride,
          table.node->kind() == Kind::kTracer && is_in_memory_[parameters_.at(table.node)]};
}

Unroller::Operands Unroller::operands_of(const NodeElement& element) {
  const Node& node = *element.node;
  Operands operands;
  switch (node.kind()) {
    case Kind::kReduce: return reduced_operands(element);
    case Kind::kMatmul: return matmul_operands(element);
    case Kind::kScatter: return scatter_operands(element);
    case Kind::kMap:
      for (const Ref<Node>& input : node.inputs()) operands.push_back(spread(element, *input));
      break;
    case Kind::kGather:
      operands.push_back(spread(element, *node.inputs()[1]));
      if (const Table table = table_of(element); !table.is_in_memory)
        add_line(operands, table.first, table.stride, node.inputs()[0]->shape[node.axis()]);
      break;
    case Kind::kScan:
      if (index_along_axis(element) > 0) {
        operands.push_back(element);
        operands[0].at.offset -= contiguous_layout(node.shape).strides[node.axis()];
      }
      operands.push_back({node.inputs()[0].get(), element.at, element.step});
      break;
    default: break;
  }
  return operands;
}

Unroller::Operands Unroller::reduced_operands(const NodeElement& element) {
  const Node &node = *element.node, &input = *node.inputs()[0];
  const Strides strides = contiguous_layout(input.shape).strides;
  const Shape row = select_axes(input.shape, node.axes);
  const std::optional<Layout> first =
      compose(kernel_.shape, element.at, select_axes(input.shape, ~node.axes),
              {select_axes(strides, ~node.axes)});
  Operands operands;
  if (!first || element_count(row) > ir::kReduceBlock) require(false);
  if (!first || !has_room(element_count(row))) return operands;
  for (const std::size_t position :
       kernel::positions(row, {select_axes(strides, node.axes), first->offset}))
    operands.push_back(
        {&input, {first->strides, static_cast<std::int64_t>(position)}, element.step});
  return operands;
}

/// A row of the first input, and then a column of the second.
Unroller::Operands Unroller::matmul_operands(const NodeElement& element) {
  const Node& node = *element.node;
  const std::int64_t length = node.inputs()[0]->shape.back();
  require(length <= ir::kContractBlock && ir_dtype_of(node.dtype) == node.dtype &&
          node.dtype != bool_);
  Operands operands;
  for (const std::size_t side : {0U, 1U}) {
    const Node& input = *node.inputs()[side];
    const std::size_t axis = node.shape.size() - 1 - side;
    Layout layout = broadcast_layout(input.shape, with_extent(node.shape, axis, length));
    const std::int64_t stride = take_stride(layout, axis);
    add_line(operands, through(element, input, layout), stride, length);
  }
  return operands;
}

/// A line of the source, one of the index, and the base's element.
Unroller::Operands Unroller::scatter_operands(const NodeElement& element) {
  const Node& node = *element.node;
  const Shape& source = node.inputs()[0]->shape;
  Operands operands;
  for (const Ref<Node>& input : std::span(node.inputs()).first(2)) {
    Layout layout = broadcast_layout(input->shape, source);
    const std::int64_t stride = take_stride(layout, node.axis());
    add_line(operands, through(element, *input, layout), stride, source[node.axis()]);
  }
  operands.push_back({node.inputs()[2].get(), element.at, element.step});
  return operands;
}

Id Unroller::compute(const NodeElement& element, const std::vector<Id>& operands) {
  const Node& node = *element.node;
  switch (node.kind()) {
    case Kind::kTracer: return read(element);
    case Kind::kConstant: return constant(node);
    case Kind::kIota: return kernel_.position(element.at);
    case Kind::kOutput: return checked_extent(element);
    case Kind::kMatmul: return multiply(node.dtype, operands);
    case Kind::kGather: return gather(element, operands);
    case Kind::kScatter: return scatter(element, operands);
    case Kind::kReduce:
      return kernel::reduce_block(
          operands, [&, formula = &kernel::formula_to_combine(node.combine)](Id a, Id b) {
            return apply({.type = node.dtype, .operands = {a, b}, .formula = formula});
          });
    case Kind::kScan:
      if (operands.size() == 1) return operands[0];
      [[fallthrough]];
    case Kind::kMap: {
      fusion::Operation operation{.type = node.dtype, .formula = node.formula};
      for (const Id operand : operands) operation.operands.push_back(operand);
      return apply(operation);
    }
    default: require(false); return ir::kNone;
  }
}

Id Unroller::read(const NodeElement& parameter) {
  const Node& node = *parameter.node;
  const std::size_t number = parameters_.at(&node);
  require(number >= loop_.carries || Share(kernel_.shape, node.shape).holds(parameter.at));
  return kernel_.read(static_cast<fusion::NodeId>(number), node.dtype, parameter.at);
}

Id Unroller::constant(const Node& node) {
  const auto [entry, is_new] = by_element_.try_emplace({reinterpret_cast<std::uintptr_t>(&node)});
  if (!is_new) return entry->second;
  entry->second = kernel_.append({Op::kArgument, node.dtype, {}, kernel_.scalars.size()});
  for (std::size_t part = 0; part < parts_of(node.dtype); ++part)
    kernel_.scalars.push_back({static_cast<fusion::NodeId>(constants.size()), part});
  constants.push_back(&node);
  return entry->second;
}

Id Unroller::checked_extent(const NodeElement& output) {
  const ops::IndexBounds* bounds = ops::bounds_checked_by(*output.node->inputs()[1]->primitive);
  require(bounds != nullptr);
  if (bounds == nullptr) return ir::kNone;
  checks.push_back(output);
  return integer(bounds->extent);
}

Id Unroller::multiply(DType dtype, std::span<const Id> operands) {
  const std::size_t length = operands.size() / 2;
  const Id zero = apply({Op::kConstant, dtype});
  Id sum = zero;
  for (std::size_t k = 0; k < length; ++k) {
    const Id a = operands[k], b = operands[length + k];
    sum = is_floating(dtype)
              ? apply({Op::kFma, dtype, {a, b, sum}})
              : apply({Op::kAdd, dtype, {apply({Op::kMultiply, dtype, {a, b}}), sum}});
  }
  return apply({Op::kAdd, dtype, {zero, sum}});  // An underflow to -0 does not survive that.
}

/// The operands are the index and then, unless it is in memory, a line of the table.
Id Unroller::gather(const NodeElement& element, std::span<const Id> operands) {
  const Node& node = *element.node;
  if (operands.size() > 1) {
    Id chosen = operands[1];
    for (std::size_t i = 2; i < operands.size(); ++i) {
      const Id is_this =
          apply({Op::kEqual, bool_, {operands[0], integer(static_cast<std::int64_t>(i) - 1)}});
      chosen = apply({Op::kSelect, node.dtype, {is_this, operands[i], chosen}});
    }
    return chosen;
  }
  const auto [first, stride, is_in_memory] = table_of(element);
  const std::size_t number = parameters_.at(first.node);
  const std::int64_t reach = stride * (node.inputs()[0]->shape[node.axis()] - 1);
  const Share own(kernel_.shape, first.node->shape);
  require(number >= loop_.carries ||
          (own.holds(first.at) && own.holds(own.element(first.at.offset + reach))));
  return kernel_.append(
      {Op::kGather,
       node.dtype,
       {kernel_.distance(operands[0], stride, node.dtype)},
       kernel_.add_accesses(static_cast<fusion::NodeId>(number), node.dtype, first.at)});
}

Id Unroller::scatter(const NodeElement& element, std::span<const Id> operands) {
  const Node& node = *element.node;
  const std::size_t length = operands.size() / 2;
  const Id own_index = integer(index_along_axis(element));
  Id value = operands.back();
  for (std::size_t i = 0; i < length; ++i) {
    const Id changed =
        node.formula == nullptr
            ? operands[i]
            : apply(
                  {.type = node.dtype, .operands = {value, operands[i]}, .formula = node.formula});
    const Id is_here = apply({Op::kEqual, bool_, {operands[length + i], own_index}});
    value = apply({Op::kSelect, node.dtype, {is_here, changed, value}});
  }
  return value;
}

Id Unroller::integer(std::int64_t value) {
  return apply({Op::kConstant, int64, {}, to_bits(value)});
}

}  // namespace frit::loops
