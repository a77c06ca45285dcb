#include "fusion/in_place.hpp"

#include <algorithm>
#include <condition_variable>

namespace frit::fusion {
namespace {

/// Guarded by `graph_mutex`.
int updates_in_place = 0;

std::condition_variable& update_ended() {
  static auto* const condition = new std::condition_variable();
  return *condition;
}

/// Whether every way to the memory but the caller's leads through the update, which lets go of it
/// when it is computed. Handles, history and other pending nodes all count as references.
bool is_only_reader(const graph::Node& update, const runtime::Buffer& memory) {
  if (update.is_computed()) return false;
  const graph::Node* base = update.inputs()[base_place(update.kind())].get();
  while (base->references() == 1 &&
         (base->kind() == graph::Kind::kView || base->kind() == graph::Kind::kOutput))
    base = base->inputs()[0].get();
  return base->references() == 1 && base->is_computed() &&
         base->storage().buffer.get() == &memory && memory.references() == 2;
}

}  // namespace

InPlace::InPlace(graph::Node& update, const runtime::Buffer& memory) {
  if (memory.is_foreign() || memory.bytes() != update.bytes()) return;
  is_granted_ = memory.references() == 1;  // A result that only this plan has.
  if (is_granted_) return;
  const std::lock_guard lock(graph::graph_mutex());
  is_granted_ = is_only_reader(update, memory);
  if (!is_granted_) return;
  update_ = Ref(&update);
  update.is_changing_base = true;
  ++updates_in_place;
}

InPlace::~InPlace() {
  if (!update_) return;
  const std::lock_guard lock(graph::graph_mutex());
  update_->is_changing_base = false;
  --updates_in_place;
  update_ended().notify_all();
}

bool wait_for_updates(const graph::Walk& walk, std::unique_lock<std::mutex>& lock) {
  const auto is_changing = [](const graph::Visit& visit) { return visit.node->is_changing_base; };
  if (updates_in_place == 0 || std::ranges::none_of(walk, is_changing)) return false;
  update_ended().wait(lock);
  return true;
}

}  // namespace frit::fusion
