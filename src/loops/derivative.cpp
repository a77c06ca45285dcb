#include "loops/derivative.hpp"

#include <algorithm>
#include <utility>

#include "autodiff/reverse.hpp"
#include "base/error.hpp"

namespace frit::loops {
namespace {

using ops::Tensors;
using tensor::Contribution;
using tensor::Levels;
using tensor::node_of;
using tensor::Reasons;

Tensors joined(Tensors first, const Tensors& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// False for most loops that nothing differentiates, at no cost. What an enclosing loop records has
/// a tracer under it.
bool may_have_history(const TracedLoop& loop, const Tensors& results) {
  const auto is_tracked = [](const Argument& each) {
    return tensor::reasons_of(each.value).levels != 0;
  };
  return loop.closes_over_tracked() || std::ranges::any_of(loop.carries, is_tracked) ||
         std::ranges::any_of(loop.slices, is_tracked) ||
         std::ranges::any_of(loop.fixed, is_tracked) ||
         std::ranges::any_of(results, [](const Tensor& each) { return node_of(each).tracer != 0; });
}

void attach_history(const TracedLoop& loop, Tensors& results) {
  Flow flow(loop);
  const Ref<graph::Node> nothing = graph::make_constant(node_of(results[0]).device, bool_, {}, 0);
  std::vector<tensor::Saved> inputs;
  std::vector<Levels> levels(flow.size());
  Reasons all;
  for (std::size_t inlet = 0; inlet < flow.inlets(); ++inlet) {
    const Reasons own = flow.reasons(inlet);
    if (own.levels == 0) continue;
    levels[inlet] = own.levels;
    all |= own;
    inputs.emplace_back(*nothing, flow.source(inlet));
  }
  flow.spread_forward(levels);
  std::vector<Reasons> reasons;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto place = flow.place_of_result(i);
    reasons.push_back({place ? levels[*place] : 0, all.transform});
  }
  if (std::ranges::none_of(reasons, &Reasons::levels)) return;
  const auto rule = Ref<LoopRule>::make(loop, std::move(flow), results);
  tensor::attach_joint_nodes(results, reasons, std::move(inputs), rule);
}

}  // namespace

LoopResults results_of(const TracedLoop& loop) {
  Tensors all = values_of(loop);
  if (!all.empty() && may_have_history(loop, all)) attach_history(loop, all);
  const auto first_stack = all.begin() + std::ssize(loop.next);
  return {{all.begin(), first_stack}, {first_stack, all.end()}};
}

LoopRule::LoopRule(const TracedLoop& loop, Flow flow, const Tensors& results)
    : loop_(loop), flow_(std::move(flow)) {
  for (const Tensor& each : results) results_.emplace_back(&node_of(each));
  const auto lock = tensor::lock_tape();
  for (std::size_t place = flow_.inlets(); place < flow_.size(); ++place)
    pins_.add(*flow_.node(place));
}

std::vector<Contribution> LoopRule::pull_back(const tensor::TapeRange& range,
                                              const Tensors& given) const {
  Tensors cotangents = given;
  cotangents.resize(results_.size());
  std::vector<bool> inlets, results;
  for (std::size_t i = 0; i < flow_.inlets(); ++i)
    inlets.push_back(range.includes(flow_.source(i)));
  for (const Tensor& each : cotangents) results.push_back(each.defined());
  const Active active = between(inlets, results);
  if (std::ranges::count(active, true) == 0) return {};
  if (range.is_for_jvp) return defer_to_second_pass(range, active, cotangents);
  if (loop_.condition.defined()) {
    fail<TypeError>(
        "{}: has no reverse derivative, since its number of steps is not known beforehand. Use "
        "scan, or fori_loop with bounds that are not tracers; use jvp or custom_vjp; or apply "
        "stop_gradient to its result.",
        loop_.op);
  }
  return run_backward(range, active, cotangents);
}

LoopRule::Active LoopRule::between(const std::vector<bool>& inlets,
                                   const std::vector<bool>& results) const {
  std::vector<Levels> after(inlets.begin(), inlets.end()), before(flow_.size());
  after.resize(flow_.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (const auto place = flow_.place_of_result(i); place && results[i]) before[*place] = 1;
  }
  flow_.spread_forward(after);
  flow_.spread_backward(before);
  Active active(flow_.size());
  for (std::size_t i = 0; i < active.size(); ++i) active[i] = after[i] != 0 && before[i] != 0;
  return active;
}

bool LoopRule::is_active_result(const Active& active, std::size_t number) const {
  const auto place = flow_.place_of_result(number);
  return place && active[*place];
}

const Tensor& LoopRule::step_result(std::size_t number) const {
  return number < loop_.next.size() ? loop_.next[number]
                                    : loop_.outputs[number - loop_.next.size()];
}

LoopRule::Terms LoopRule::pull_back_step(tensor::TapeRange range, const Active& active,
                                         const Tensors& cotangents) const {
  // An unrolled loop would stack its outputs last, and so add their terms first.
  std::vector<Contribution> seeds;
  for (std::size_t i = cotangents.size(); i-- > 0;) {
    if (cotangents[i].defined())
      seeds.push_back({tensor::Internals::history(step_result(i)), cotangents[i]});
  }
  Terms terms(flow_.inlets());
  range.level |= tensor::kLoopLevel;
  autodiff::propagate(range, std::move(seeds), [&](const Contribution& term) {
    const std::size_t place = flow_.place_of(term.node).value();
    if (active[place] && place < terms.size()) terms[place].push_back(term.cotangent);
    return !active[place] || place < terms.size();
  });
  return terms;
}

TracedLoop LoopRule::derived(const Tensors& changes) const {
  Levels levels = tensor::reasons_of(changes).levels;
  for (std::size_t i = 0; i < flow_.inlets(); ++i) levels |= flow_.reasons(i).levels;
  TracedLoop start = loop_;
  start.records = levels != 0;
  start.outputs.clear();
  return start;
}

// Nothing is kept in the forward pass, which cannot know what its derivatives will need. But it is
// usually still pending by now, and then it takes its results from this run instead of repeating
// it.
LoopResults LoopRule::run_extended(TracedLoop extended) const {
  const auto is_pending = [](const Ref<graph::Node>& node) {
    return !node->is_computed() && node->tracer == 0;
  };
  const bool shares = std::ranges::any_of(results_, is_pending);
  const std::ptrdiff_t own_outputs = shares ? std::ssize(loop_.outputs) : 0;
  extended.outputs =
      joined({loop_.outputs.begin(), loop_.outputs.begin() + own_outputs}, extended.outputs);
  const auto [carries, stacks] = results_of(extended);
  const auto further_carries = carries.begin() + std::ssize(loop_.carries);
  if (shares) {
    std::vector<Ref<graph::Node>> twins;
    for (const Tensor& each :
         joined({carries.begin(), further_carries}, {stacks.begin(), stacks.begin() + own_outputs}))
      twins.emplace_back(&node_of(each));
    if (std::ranges::none_of(twins, &graph::Node::tracer)) tensor::evaluate_to_free_memory(twins);
    for (std::size_t i = 0; i < twins.size(); ++i) {
      const graph::Node& twin = *twins[i];
      if (!twin.is_computed()) continue;
      const graph::Storage& storage = twin.storage();
      results_[i]->commit(
          graph::Storage::of(storage.buffer, twin.shape, storage.layout(twin.shape)));
    }
  }
  return {{further_carries, carries.end()}, {stacks.begin() + own_outputs, stacks.end()}};
}

}  // namespace frit::loops
