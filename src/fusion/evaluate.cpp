// The warm path: walk the graph, write its key, find the plan, fill in addresses, launch.

#include "fusion/evaluate.hpp"

#include <algorithm>
#include <new>

#include "base/borrowed.hpp"
#include "fusion/describe.hpp"
#include "fusion/executor.hpp"
#include "fusion/in_place.hpp"
#include "fusion/lowering.hpp"
#include "fusion/segments.hpp"
#include "graph/node_key.hpp"
#include "runtime/cache.hpp"
#include "runtime/float_mode.hpp"
#include "runtime/fork.hpp"
#include "runtime/parallel.hpp"
#include "runtime/timeline.hpp"

namespace frit::fusion {
namespace {

constexpr std::size_t kPlanCacheWords = std::size_t{3} << 17;
/// The step of a model with thousands of tensors needs more. Only its large plans make room.
constexpr std::size_t kPlanWordsPerTensor = 512, kLargePlanWords = 1024;

std::vector<Bits> aligned_arguments(std::span<const BoundLaunch> launches) {
  std::vector<Bits> all;
  for (const BoundLaunch& launch : launches) {
    const auto own = all.insert(all.end(), launch.arguments.begin(), launch.arguments.end());
    for (const BoundLaunch::Address& each : launch.addresses)
      own[static_cast<std::ptrdiff_t>(each.argument)] = to_bits(each.offset);
  }
  return all;
}

/// Compiles on all cores what the launches will need if each buffer is aligned, as nearly all are.
void compile_ahead(const Plan& plan) {
  std::vector<std::function<void()>> work;
  for (const Step& step : plan.steps) {
    if (step.device == nullptr || step.device->is_host()) continue;
    const std::size_t together = step.is_batch ? step.launches.size() : 1;
    // An update's copies are seldom made.
    for (std::size_t first = step.base == kNoNode ? 0 : step.copies; first < step.launches.size();
         first += together) {
      const auto launches = std::span(step.launches).subspan(first, together);
      if (launches[0].matmul) continue;
      std::ranges::move(
          launches[0].kernel->executable->compilations_for(aligned_arguments(launches), together),
          std::back_inserter(work));
    }
  }
  if (work.size() < 2) return;
  const runtime::Doing compiling(runtime::Activity::kCompiling);
  const runtime::Interruptible only_while_a_plan_runs(nullptr);
  runtime::for_pieces(std::ssize(work), runtime::thread_count(),
                      [&](std::int64_t piece) { work[piece](); });
}

std::shared_ptr<const Plan> make_prepared_plan(std::vector<PlanNode> copies) {
  auto plan = std::make_shared<Plan>(make_plan(std::move(copies)));
  prepare(*plan);
  return plan;
}

/// A network's plan gains from seeing all of it, and its length does not change from call to call.
bool is_long_loop(const graph::Walk& walk) {
  return walk.size() > kLongestSegment &&
         std::ranges::none_of(walk, graph::is_network_work, &graph::Visit::kind);
}

class Evaluator {
 public:
  void evaluate(std::span<graph::Node* const> roots, bool may_cut, void (*between_steps)()) {
    std::unique_lock lock(graph::graph_mutex());
    walk_under(roots, request_.walk);
    if (may_cut && is_long_loop(request_.walk)) {
      if (evaluate_segments(roots, 0, lock, between_steps)) return;
      lock.lock();
      walk_under(roots, request_.walk);
    }
    evaluate_walk(roots, lock, between_steps);
  }

  void evaluate_earlier_steps(std::span<graph::Node* const> roots, std::int32_t left_pending,
                              void (*between_steps)()) {
    std::unique_lock lock(graph::graph_mutex());
    walk_under(roots, request_.walk);
    if (request_.walk.size() > kLongestSegment)
      evaluate_segments(roots, left_pending, lock, between_steps);
  }

 private:
  /// Takes the lock under which the walk was made, and releases it. Returns whether there were any.
  bool evaluate_segments(std::span<graph::Node* const> roots, std::int32_t left_pending,
                         std::unique_lock<std::mutex>& lock, void (*between_steps)()) {
    std::vector<Segment> segments = find_segments(request_.walk, roots, left_pending);
    lock.unlock();
    for (Segment& each : segments) evaluate(std::move(each), between_steps);
    return !segments.empty();
  }

  /// It drops the segment's references, which would keep its results from being changed in place.
  void evaluate(Segment segment, void (*between_steps)()) {
    for (Ref<graph::Node>& view : segment.moving_views) resolve_view(*std::exchange(view, {}));
    SmallVector<graph::Node*, 8> roots;
    for (const Ref<graph::Node>& root : segment.roots) roots.push_back(root.get());
    std::unique_lock lock(graph::graph_mutex());
    walk_under(roots, request_.walk);
    evaluate_walk(roots, lock, between_steps);
    const runtime::AllowForks pause;
    if (between_steps != nullptr) between_steps();
  }

  /// It too releases the lock.
  void evaluate_walk(std::span<graph::Node* const> roots, std::unique_lock<std::mutex>& lock,
                     void (*between_steps)()) {
    for (;; walk_under(roots, request_.walk)) {
      make_demands(roots, request_);
      if (!wait_for_updates(request_.walk, lock) && (!update_key() || find_plan(lock))) break;
    }
    executor_.bind(*plan_, request_.walk);
    if (request_.has_survivors) note_work_done(request_);
    lock.unlock();
    executor_.run(*plan_, between_steps);
  }

  /// Returns whether the key differs from that of `plan_`.
  bool update_key() {
    const runtime::Settings& settings = runtime::settings();
    KeyWriter key(key_);
    key.add(to_bits(runtime::is_exiting()) << 2 | to_bits(settings.fuse) << 1 |
            to_bits(settings.libraries));
    const Demand* demand = request_.demands.data();
    for (const graph::Visit& visit : request_.walk) {
      write_key(key, *visit.node, to_bits(demand->store) << 1 | to_bits(demand->outlives));
      ++demand;
    }
    return key.finish();
  }

  /// Returns false if it had to make the plan. It does that without the lock, so the walk is then
  /// out of date.
  [[gnu::noinline]] bool find_plan(std::unique_lock<std::mutex>& lock) {
    static auto* const cache = new runtime::Cache<const Plan>(kPlanCacheWords);
    plan_ = cache->find(key_);
    if (plan_) return true;
    std::vector<PlanNode> copies = copy_graph(request_);
    lock.unlock();
    if (key_.size() >= kLargePlanWords) {
      const auto tensors =
          static_cast<std::size_t>(copies.back().device->allocator().usage().blocks);
      cache->set_capacity(std::max(kPlanCacheWords, kPlanWordsPerTensor * tensors));
    }
    plan_ = cache->get(key_, [&] { return make_prepared_plan(std::move(copies)); });
    lock.lock();
    return false;
  }

  Request request_;
  Key key_;
  std::shared_ptr<const Plan> plan_;
  Executor executor_;
};

/// Returns false if the heap had no room for working memory.
bool try_to_evaluate(std::span<graph::Node* const> roots, Cuts cuts, void (*between_steps)()) try {
  Borrowed<Evaluator> evaluator;
  try {
    cuts.left_pending > 0
        ? evaluator->evaluate_earlier_steps(roots, cuts.left_pending, between_steps)
        : evaluator->evaluate(roots, cuts.are_allowed, between_steps);
  } catch (...) {
    evaluator.discard();  // With it go its references to nodes and buffers.
    throw;
  }
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

}  // namespace

void prepare(Plan& plan) {
  ++runtime::counters().plans;
  for (Step& step : plan.steps) {
    for (BoundLaunch& launch : step.launches) {
      if (!launch.matmul) launch.kernel = prepared(launch.kernel->key, *step.device);
    }
  }
  compile_ahead(plan);
}

void evaluate(std::span<graph::Node* const> roots, runtime::Device& host, void (*between_steps)(),
              Cuts cuts) {
  const runtime::HoldOffForks hold;
  const runtime::StandardFloatMode mode;
  const runtime::Doing planning(runtime::Activity::kPlanning);
  if (try_to_evaluate(roots, cuts, between_steps)) return;
  host.allocator().release_idle_blocks();
  if (!try_to_evaluate(roots, cuts, between_steps))
    fail<MemoryError>("eval: the system is out of memory.");
}

std::string explain(std::span<graph::Node* const> roots) {
  const runtime::HoldOffForks hold;
  std::vector<Ref<graph::Node>> kept;
  std::unique_lock lock(graph::graph_mutex());
  Request request;
  walk_under(roots, request.walk);
  make_demands(roots, request);
  std::vector<PlanNode> copies = copy_graph(request);
  for (const graph::Visit& visit : request.walk) kept.emplace_back(visit.node);
  lock.unlock();
  return describe(make_plan(std::move(copies)), request.walk);
}

}  // namespace frit::fusion
