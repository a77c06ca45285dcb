#include "base/error.hpp"
#include "tensor/history.hpp"
#include "tensor/internals.hpp"

namespace frit {

Tensor::Tensor(const Tensor& other)
    : node_(Ref(other.node_).leak()), history_(Ref(other.history_).leak()) {
  if (node_ != nullptr) node_->handles.fetch_add(1, std::memory_order_relaxed);
}

void Tensor::release() noexcept {
  if (mark_ != nullptr) mark_->release();
  if (node_ == nullptr) return;
  if (history_ != nullptr) history_->release();
  // A node with no other reference is reachable only through the watch list.
  const bool is_alone = node_->watch_index < 0 && node_->references() == 1;
  if (!is_alone && node_->handles.fetch_sub(1, std::memory_order_acq_rel) == 1 &&
      node_->watch_index >= 0)
    tensor::stop_watching(*node_);
  node_->release();
}

const Shape& Tensor::shape() const { return tensor::node_of(*this).shape; }
DType Tensor::dtype() const { return tensor::node_of(*this).dtype; }
Device Tensor::device() const { return tensor::Internals::handle(tensor::node_of(*this).device); }
std::int64_t Tensor::size() const { return tensor::node_of(*this).size; }

namespace tensor {

Tensor Internals::make(Ref<graph::Node> node, AutogradNode* history) {
  Tensor result;
  if (node->references() == 1) {  // No other thread has it, so it needs no atomic addition.
    node->handles.store(1, std::memory_order_relaxed);
  } else {
    node->handles.fetch_add(1, std::memory_order_relaxed);
  }
  result.node_ = node.leak();
  result.history_ = Ref(history).leak();
  return result;
}

void Internals::set_history(Tensor& x, Ref<AutogradNode> history) {
  if (x.history_ != nullptr) x.history_->release();
  x.history_ = history.leak();
}

void Internals::throw_undefined() {
  fail<ValueError>("this Tensor holds nothing: it was never assigned, or it was moved from.");
}

}  // namespace tensor
}  // namespace frit
