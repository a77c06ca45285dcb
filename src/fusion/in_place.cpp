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

/// Whether the update alone leads to the nodes that hold so many references to the memory. It lets
/// go of them when it is computed. Handles, history and other pending nodes all lead elsewhere.
bool is_only_reader(graph::Node& update, const runtime::Buffer& memory, std::int64_t references,
                    graph::Walk& walk) {
  if (update.is_computed()) return false;
  walk.clear();
  SmallVector<char, 64> is_shared;
  for (std::int32_t size = walk.add(update) + 1; size > 0; --size) is_shared.push_back(0);
  for (std::int32_t place = walk.size() - 1; place-- > 0;) {
    const graph::Visit& visit = walk[place];
    if (is_shared[place] != 0 || visit.node->references() > visit.uses) {
      for (const std::int32_t input : visit.inputs()) is_shared.begin()[input] = 1;
    } else if (visit.kind == graph::Kind::kBuffer) {
      references -= visit.node->storage().buffer.get() == &memory ? 1 : 0;
    }
  }
  return references == 0;
}

}  // namespace

InPlace::InPlace(graph::Node& update, runtime::Buffer& memory, std::int64_t last_uses,
                 graph::Walk& walk)
    : memory_(memory) {
  if (memory.is_foreign() || memory.bytes() != update.bytes()) return;
  is_granted_ = memory.references() == last_uses;  // A result that only this plan has.
  if (is_granted_) return;
  const std::lock_guard lock(graph::graph_mutex());
  is_granted_ = is_only_reader(update, memory, memory.references() - last_uses, walk);
  if (!is_granted_) return;
  update_ = Ref(&update);
  update.is_changing_base = true;
  ++updates_in_place;
}

// No other thread can reach the chain meanwhile, so its edges can be read without the lock.
void InPlace::commit_all_but(std::size_t unmade) {
  if (!update_) return;
  graph::Node* made = update_.get();
  for (; unmade > 0; --unmade) made = made->inputs()[base_place(made->kind())].get();
  made->commit({Ref(&memory_)});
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
