// `jvp` takes the pullback of a pullback. For a loop, that would stack the carries of all steps,
// which a while loop cannot. So the first pass leaves only a note, and the second makes one loop
// that carries each tangent beside its value. Only the step's own pullback is transposed.

#include <algorithm>
#include <utility>

#include "frit/creation.hpp"
#include "frit/detail/transforms.hpp"
#include "frit/reduction.hpp"
#include "frit/views.hpp"
#include "loops/derivative.hpp"

namespace frit::loops {
namespace {

using ops::Tensors;
using tensor::Contribution;
using tensor::node_of;

/// The rule of a loop's pullback, as a linear function of the cotangents.
class TransposedLoop final : public tensor::JointRule {
 public:
  TransposedLoop(const LoopRule& rule, const tensor::TapeRange& first_pass,
                 const Tensors& cotangents)
      : rule_(&rule), first_pass_(first_pass) {
    for (const Tensor& each : cotangents)
      cotangents_.emplace_back(tensor::Internals::history(each));
  }

  std::vector<Contribution> pull_back(const tensor::TapeRange& range,
                                      const Tensors& tangents) const override {
    std::vector<bool> wanted;
    for (const auto& each : cotangents_) wanted.push_back(range.includes(each.get()));
    const Tensors pushed = rule_->push_forward(first_pass_, tangents, wanted);
    std::vector<Contribution> terms;
    for (std::size_t i = 0; i < pushed.size(); ++i) {
      if (pushed[i].defined()) terms.push_back({cotangents_[i].get(), pushed[i]});
    }
    return terms;
  }

 private:
  Ref<const LoopRule> rule_;
  tensor::TapeRange first_pass_;
  std::vector<Ref<tensor::AutogradNode>> cotangents_;
};

}  // namespace

std::vector<Contribution> LoopRule::defer_to_second_pass(const tensor::TapeRange& range,
                                                         const Active& active,
                                                         const Tensors& cotangents) const {
  Tensors given = cotangents;
  std::erase_if(given, [](const Tensor& each) { return !each.defined(); });
  const tensor::Reasons reasons = tensor::reasons_of(given);
  if (reasons.levels == 0) return {};
  // The terms' values mean nothing. They come from a tracer, so that nothing computes them.
  const Tensor nothing = any(tensor::detached(*std::ranges::max_element(
      given, {}, [](const Tensor& each) { return node_of(each).tracer; })));
  Tensors values(flow_.inlets(), nothing);
  std::vector<tensor::Reasons> each(values.size());
  for (std::size_t inlet = 0; inlet < values.size(); ++inlet) {
    if (!active[inlet] || !range.includes(flow_.source(inlet))) continue;
    const graph::Node& like = flow_.source(inlet)->result_node();
    values[inlet] = broadcast_to(astype(nothing, like.dtype), like.shape);
    each[inlet] = reasons;
  }
  tensor::attach_joint_nodes(values, each, tensor::save_all(given),
                             Ref<TransposedLoop>::make(*this, range, cotangents));
  std::vector<Contribution> terms;
  for (std::size_t inlet = 0; inlet < values.size(); ++inlet) {
    if (each[inlet].levels != 0) terms.push_back({flow_.source(inlet), values[inlet]});
  }
  return terms;
}

/// From the tangents of the step's active inlets to those of its active results.
Tensors LoopRule::push_forward_step(const tensor::TapeRange& range, const Active& active,
                                    const Tensors& tangents) const {
  const std::uint64_t serial = tensor::next_serial();
  Tensors tracers;
  for (std::size_t i = 0; i < results_.size(); ++i) {
    const graph::Node& like = node_of(step_result(i));
    if (is_active_result(active, i))
      tracers.push_back(
          tensor::wrap(graph::make_tracer(like.device, like.dtype, like.shape, serial)));
  }
  const auto pullback = [&](const Tensors& cotangents) {
    Tensors seeds(results_.size()), totals;
    for (std::size_t i = 0, next = 0; i < seeds.size(); ++i) {
      if (is_active_result(active, i)) seeds[i] = cotangents[next++];
    }
    const Terms terms = pull_back_step(range, active, seeds);
    for (std::size_t inlet = 0; inlet < terms.size(); ++inlet) {
      if (active[inlet]) totals.push_back(total_of(terms[inlet], tangents[totals.size()]));
    }
    return totals;
  };
  return detail::flat_vjp(pullback, tracers).second(tangents);
}

Tensors LoopRule::push_forward(const tensor::TapeRange& range, const Tensors& given,
                               const std::vector<bool>& wanted) const {
  Tensors tangents = given;
  tangents.resize(flow_.inlets());
  std::vector<bool> inlets;
  for (const Tensor& each : tangents) inlets.push_back(each.defined());
  const Active active = between(inlets, wanted);
  const std::size_t carries = loop_.carries.size(), slices = loop_.slices.size();
  const auto trace_step = [&](TracedLoop& made) {
    Tensors tracers;
    for (std::size_t inlet = 0; inlet < tangents.size(); ++inlet) {
      const Tensor& own = tangents[inlet];
      if (!active[inlet]) continue;
      tracers.push_back(inlet < carries
                            ? made.add_carry(own.defined() ? own : zeros_like(step_result(inlet)))
                        : inlet < carries + slices ? made.add_slice(own)
                                                   : made.add_fixed(own));
    }
    const Tensors pushed = push_forward_step(range, active, tracers);
    for (std::size_t i = 0, next = 0; i < results_.size(); ++i) {
      if (is_active_result(active, i))
        (i < carries ? made.next : made.outputs).push_back(pushed[next++]);
    }
  };
  const LoopResults results = run_extended(trace_loop(derived(tangents), trace_step));
  Tensors pushed(results_.size());
  auto carry = results.carries.begin(), stack = results.stacks.begin();
  for (std::size_t i = 0; i < pushed.size(); ++i) {
    if (is_active_result(active, i)) pushed[i] = i < carries ? *carry++ : *stack++;
  }
  return pushed;
}

}  // namespace frit::loops
