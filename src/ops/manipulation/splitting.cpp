// One tensor as several views.

#include <algorithm>
#include <utility>

#include "frit/creation.hpp"
#include "frit/joining.hpp"
#include "frit/views.hpp"
#include "tensor/history.hpp"

namespace frit {
namespace {

/// Joins the parts' cotangents. Each part's own rule would give a whole tensor of mostly zeros.
class Rejoining final : public tensor::JointRule {
 public:
  Rejoining(const Tensor& whole, std::size_t axis, Shape cuts)
      : source_(tensor::Internals::history(whole)),
        shape_(whole.shape()),
        placement_{whole.dtype(), whole.device()},
        axis_(axis),
        cuts_(std::move(cuts)) {}

  std::vector<tensor::Contribution> pull_back(
      const tensor::TapeRange&, const std::vector<Tensor>& cotangents) const override {
    std::vector<Tensor> parts;
    for (std::size_t i = 0; i + 1 < cuts_.size(); ++i) {
      const Shape shape = with_extent(shape_, axis_, cuts_[i + 1] - cuts_[i]);
      const bool is_used = i < cotangents.size() && cotangents[i].defined();
      parts.push_back(is_used ? cotangents[i] : zeros(shape, placement_));
    }
    return {{source_, concat(parts, {.axis = static_cast<std::int64_t>(axis_)})}};
  }

 private:
  /// The call's autograd node keeps it alive.
  tensor::AutogradNode* source_;
  Shape shape_;
  CreationOptions placement_;
  std::size_t axis_;
  Shape cuts_;
};

/// The slices between neighbouring cuts, which run from 0 to the extent. A cut that lies before the
/// previous one gives an empty slice, and makes others overlap.
std::vector<Tensor> cut(const Tensor& x, std::size_t axis, const Shape& cuts) {
  const tensor::Reasons reasons = tensor::reasons_of(x);
  const bool rejoins = reasons.levels != 0 && cuts.size() > 2 && std::ranges::is_sorted(cuts);
  const Tensor whole = rejoins ? tensor::detached(x) : x;
  std::vector<Tensor> parts;
  for (std::size_t i = 0; i + 1 < cuts.size(); ++i) {
    parts.push_back(narrow(whole, static_cast<std::int64_t>(axis), cuts[i],
                           std::max<std::int64_t>(cuts[i + 1] - cuts[i], 0)));
  }
  if (!rejoins) return parts;
  tensor::attach_joint_nodes(parts, std::vector(parts.size(), reasons), tensor::save_all({&x, 1}),
                             Ref<Rejoining>::make(x, axis, cuts));
  return parts;
}

Shape even_cuts(std::string_view op, std::int64_t count, std::int64_t length) {
  // A broadcast or an empty axis can ask for any number, at no cost to the caller.
  constexpr std::int64_t kMostParts = std::int64_t{1} << 24;
  if (count > kMostParts)
    fail<ValueError>("{}: {} parts are too many; the limit is {}.", op, count, kMostParts);
  Shape cuts;
  for (std::int64_t i = 0; i <= count; ++i) cuts.push_back(i * length);
  return cuts;
}

}  // namespace

std::vector<Tensor> split(const Tensor& x, const Shape& positions, const SplitOptions& options) {
  const std::size_t axis = normalize_axis("split", options.axis, x.shape());
  const std::int64_t extent = x.shape()[axis];
  Shape cuts{0};
  for (const std::int64_t at : positions)
    cuts.push_back(std::clamp<std::int64_t>(at < 0 ? at + extent : at, 0, extent));
  cuts.push_back(extent);
  return cut(x, axis, cuts);
}

std::vector<Tensor> detail::split_evenly(const Tensor& x, std::int64_t count,
                                         const SplitOptions& options) {
  const std::size_t axis = normalize_axis("split", options.axis, x.shape());
  if (count <= 0 || x.shape()[axis] % count != 0) {
    fail<ValueError>(
        "split: axis {} of shape {} does not divide into {} equal sections. For unequal ones, give "
        "a list of positions.",
        options.axis, x.shape(), count);
  }
  return cut(x, axis, even_cuts("split", count, x.shape()[axis] / count));
}

std::vector<Tensor> unstack(const Tensor& x, const SplitOptions& options) {
  const std::size_t axis = normalize_axis("unstack", options.axis, x.shape());
  std::vector<Tensor> parts = cut(x, axis, even_cuts("unstack", x.shape()[axis], 1));
  for (Tensor& part : parts) part = squeeze(part, axis);
  return parts;
}

}  // namespace frit
