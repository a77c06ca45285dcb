#pragma once

// Where derivatives can flow in a loop's step. A carry's depend on those of its next value, so one
// pass over the step's history does not tell.

#include <cstddef>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "loops/traced_loop.hpp"

namespace frit::loops {

/// The autograd nodes of a step, by number. The first are its *inlets*: the carries, the slices and
/// the fixed arguments, and then what it closes over. The rest are inside. It owns none of them.
class Flow {
 public:
  explicit Flow(const TracedLoop& loop);

  std::size_t size() const { return nodes_.size(); }
  std::size_t inlets() const { return sources_.size(); }
  tensor::AutogradNode* node(std::size_t place) const { return nodes_[place]; }
  /// The history of the real tensor behind an inlet. It is null if that was not being recorded.
  tensor::AutogradNode* source(std::size_t inlet) const { return sources_[inlet]; }
  /// Why work on that tensor is to be recorded now, if it is.
  tensor::Reasons reasons(std::size_t inlet) const;
  std::optional<std::size_t> place_of(const tensor::AutogradNode* node) const;
  /// Where the loop's result with this number comes from. The carries are numbered first.
  std::optional<std::size_t> place_of_result(std::size_t number) const { return results_[number]; }

  /// Gives each node the levels of all that it comes from, in any earlier step too.
  void spread_forward(std::vector<tensor::Levels>& marks) const { spread(edges_, marks); }
  /// Gives each node the levels of all that come from it.
  void spread_backward(std::vector<tensor::Levels>& marks) const;

 private:
  /// From an input to its user.
  using Edges = std::vector<std::pair<std::size_t, std::size_t>>;

  static void spread(const Edges& edges, std::vector<tensor::Levels>& marks);
  void add(tensor::AutogradNode* node);

  std::vector<tensor::AutogradNode*> nodes_, sources_;
  std::unordered_map<const tensor::AutogradNode*, std::size_t> places_;
  std::vector<std::optional<std::size_t>> results_;
  Edges edges_;
};

}  // namespace frit::loops
