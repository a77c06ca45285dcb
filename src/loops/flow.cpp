#include "loops/flow.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "tensor/tape.hpp"

namespace frit::loops {
namespace {

using tensor::AutogradNode;
using tensor::Internals;

using Histories = std::unordered_set<const AutogradNode*>;

std::vector<AutogradNode*> histories_of_results(const TracedLoop& loop) {
  std::vector<AutogradNode*> nodes;
  for (const Tensor& each : loop.next) nodes.push_back(Internals::history(each));
  for (const Tensor& each : loop.outputs) nodes.push_back(Internals::history(each));
  return nodes;
}

/// The nodes under the results that differ from step to step, earliest first. The others are passed
/// once, after the loop, with the sum of the steps' cotangents.
std::vector<AutogradNode*> nodes_that_vary(const std::vector<AutogradNode*>& results,
                                           std::uint64_t serial, const Histories& tracers) {
  std::vector<AutogradNode*> nodes;
  Histories seen = tracers;
  const auto reach = [&](AutogradNode* node) {
    if (node != nullptr && node->serial > serial && seen.insert(node).second) nodes.push_back(node);
  };
  std::ranges::for_each(results, reach);
  for (std::size_t next = 0; next < nodes.size(); ++next) {  // NOLINT(modernize-loop-convert)
    for (const tensor::Saved& input : nodes[next]->inputs) reach(input.history());
  }
  std::ranges::sort(nodes, {}, &AutogradNode::serial);
  Histories varying = tracers;
  const auto varies = [&](const tensor::Saved& input) {
    return input.node().tracer >= serial || varying.contains(input.history());
  };
  for (const AutogradNode* node : nodes) {
    if (node->inputs.empty()) continue;
    if (node->joint || node->result_node().tracer >= serial ||
        std::ranges::any_of(node->inputs, varies))
      varying.insert(node);
  }
  std::erase_if(nodes, [&](const AutogradNode* node) { return !varying.contains(node); });
  return nodes;
}

}  // namespace

Flow::Flow(const TracedLoop& loop) {
  Histories tracers;
  for (const auto* arguments : {&loop.carries, &loop.slices, &loop.fixed}) {
    for (const auto& [tracer, value] : *arguments) {
      AutogradNode* const own = Internals::history(tracer);
      add(own);
      sources_.push_back(own != nullptr ? Internals::history(value) : nullptr);
      if (own != nullptr) tracers.insert(own);
    }
  }
  const std::vector<AutogradNode*> results = histories_of_results(loop);
  const auto lock = tensor::lock_tape();
  const std::vector<AutogradNode*> inside = nodes_that_vary(results, loop.serial, tracers);
  const auto note_if_closed_over = [&](AutogradNode* node) {
    if (node == nullptr || places_.contains(node) ||
        std::ranges::binary_search(inside, node->serial, {}, &AutogradNode::serial))
      return;
    add(node);
    sources_.push_back(node);
  };
  std::ranges::for_each(results, note_if_closed_over);
  for (const AutogradNode* node : inside) {
    for (const tensor::Saved& input : node->inputs) note_if_closed_over(input.history());
  }
  for (std::size_t inlet = 0; inlet < inlets(); ++inlet) {
    if (reasons(inlet).levels == 0) sources_[inlet] = nullptr;
  }
  for (AutogradNode* node : inside) {
    for (const tensor::Saved& input : node->inputs) {
      if (const auto from = place_of(input.history())) edges_.emplace_back(*from, size());
    }
    add(node);
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    const std::optional<std::size_t> place = place_of(results[i]);
    const bool is_carry = i < loop.carries.size();
    if (is_carry && place) edges_.emplace_back(*place, i);
    results_.push_back(is_carry ? i : place);
  }
}

tensor::Reasons Flow::reasons(std::size_t inlet) const {
  if (sources_[inlet] == nullptr) return {};
  const tensor::Reasons live = sources_[inlet]->live_reasons();
  return {live.levels & ~tensor::muted_levels(), live.transform};
}

void Flow::add(AutogradNode* node) {
  if (node != nullptr) places_.emplace(node, size());
  nodes_.push_back(node);
}

std::optional<std::size_t> Flow::place_of(const AutogradNode* node) const {
  const auto found = places_.find(node);
  return found != places_.end() ? std::optional(found->second) : std::nullopt;
}

void Flow::spread(const Edges& edges, std::vector<tensor::Levels>& marks) {
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (const auto& [from, to] : edges) {
      has_grown |= (marks[from] & ~marks[to]) != 0;
      marks[to] |= marks[from];
    }
  }
}

void Flow::spread_backward(std::vector<tensor::Levels>& marks) const {
  Edges reversed;
  reversed.reserve(edges_.size());
  for (const auto& [from, to] : std::views::reverse(edges_)) reversed.emplace_back(to, from);
  spread(reversed, marks);
}

}  // namespace frit::loops
