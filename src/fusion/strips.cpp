#include "fusion/strips.hpp"

#include <algorithm>
#include <map>

#include "runtime/parallel.hpp"
#include "runtime/scratch.hpp"

namespace frit::fusion {
namespace {

/// How much of a strip's intermediate results fits the L2 cache. Steps with less than this in all
/// gain nothing from strips.
constexpr std::int64_t kStripBytes = std::int64_t{512} << 10;
constexpr std::size_t kMostMembers = 8, kMostSkipped = 16;

bool can_be_cut(const Step& step) {
  return step.launches.size() == 1 && step.device->is_host() &&
         (!stands_alone(step.kind) || step.launches[0].matmul);
}

/// A matmul, and the later steps that can follow it strip by strip.
class Chain {
 public:
  Chain(const PlanGraph& nodes, const std::vector<Step>& steps, std::size_t first, int threads)
      : nodes_(nodes), steps_(steps), threads_(threads) {
    const runtime::Matmul& matmul = *steps[first].launches[0].matmul;
    strips_.runs = element_count(matmul.batch);
    const bool is_small = steps[first].outputs[0].bytes / strips_.runs <= kStripBytes / 2;
    strips_.rows_per_run = is_small ? 1 : matmul.rows;
    if (!try_to_add(first)) return;
    std::size_t skipped = 0;
    for (std::size_t next = first + 1; next < steps.size() && members.size() < kMostMembers;
         ++next) {
      const auto is_made = [&](NodeId read) { return made_.contains(read); };
      if (std::ranges::any_of(steps[next].reads, is_made)
              ? !try_to_add(next)
              : ++skipped > kMostSkipped || read_.contains(steps[next].base))
        break;
    }
  }

  /// Nothing unless strips pay, and give all threads equal work.
  std::optional<Strips> strips() const {
    std::int64_t passed = 0, packed = 0;
    for (const std::size_t member : members) {
      if (const auto& matmul = steps_[member].launches[0].matmul)
        packed += matmul->k * matmul->columns * element_bytes(matmul->dtype);
    }
    for (const NodeId id : made_) passed += read_.contains(id) ? nodes_[id].bytes() : 0;
    if (passed < kStripBytes) return std::nullopt;
    // Each strip packs the matmuls' right operands anew, which must cost less than it saves.
    const std::int64_t row_bytes = divide_up(passed, strips_.rows());
    const std::int64_t most_parts = std::clamp<std::int64_t>(
        strips_.rows_per_run / std::max(2 * packed / row_bytes, kFewestRows), 1, kMostParts);
    Strips result = strips_;
    result.parts =
        static_cast<int>(std::min(divide_up(passed, strips_.runs * kStripBytes), most_parts));
    while (result.count() < (result.count() % threads_ == 0 ? 2 : 8) * threads_) {
      if (++result.parts > most_parts) return std::nullopt;
    }
    return result;
  }

  /// Their places among the steps. Those in between need nothing of theirs.
  std::vector<std::size_t> members;

 private:
  static constexpr std::int64_t kFewestRows = 24, kMostParts = 1 << 20;

  /// Whether cutting a tall matmul into runs would pack more of its right operand than it saves.
  bool would_pack_too_often(const Step& step) const {
    const std::optional<runtime::Matmul>& matmul = step.launches[0].matmul;
    if (!matmul || element_count(matmul->batch) >= strips_.runs) return false;
    const std::int64_t rows = element_count(matmul->batch) * matmul->rows / strips_.runs;
    return rows < std::max(matmul->columns, kFewestRows);
  }

  bool try_to_add(std::size_t number) {
    const Step& step = steps_[number];
    if (!can_be_cut(step) || would_pack_too_often(step)) return false;
    std::set<NodeId> made = made_;
    for (const Step::Output& output : step.outputs) made.insert(output.node);
    std::optional<Cut> cut = cut_into_rows(nodes_, step.launches[0], strips_, made);
    if (!cut) return false;
    strips_.cuts.push_back(std::move(*cut));
    made_ = std::move(made);
    read_.insert(step.reads.begin(), step.reads.end());
    members.push_back(number);
    return true;
  }

  const PlanGraph& nodes_;
  const std::vector<Step>& steps_;
  std::int64_t threads_;
  Strips strips_;
  std::set<NodeId> made_, read_;
};

/// `readers` counts the steps that read each node, and one more if it is wanted.
Step join(const PlanGraph& nodes, std::vector<Step> members, Strips strips,
          const std::map<NodeId, int>& readers) {
  Step joint{.kind = graph::Kind::kMatmul, .device = members[0].device};
  std::map<NodeId, int> own_readers;
  for (const Step& member : members) {
    for (const NodeId read : member.reads) ++own_readers[read];
  }
  std::map<NodeId, std::int64_t> places;
  const std::int64_t most_rows = divide_up(strips.rows_per_run, strips.parts);
  for (Step& member : members) {
    for (const Step::Output& output : member.outputs) {
      const PlanNode& node = nodes[output.node];
      if (node.store || node.outlives || own_readers[output.node] < readers.at(output.node)) {
        joint.outputs.push_back(output);
      } else {
        places[output.node] = strips.scratch_bytes;
        strips.scratch_nodes.push_back(output.node);
        strips.spared_bytes += output.bytes * (1 + own_readers[output.node]);
        strips.scratch_bytes += runtime::Scratch::aligned(output.bytes / strips.rows() * most_rows);
      }
    }
    std::ranges::copy_if(member.reads, std::back_inserter(joint.reads), [&](NodeId read) {
      return !places.contains(read) && std::ranges::count(joint.reads, read) == 0;
    });
    BoundLaunch& launch = member.launches[0];
    std::vector<Cut::Operand>& operands = strips.cuts[joint.launches.size()].operands;
    for (const BoundLaunch::Address& address : launch.addresses) {
      if (!places.contains(address.node)) continue;
      std::ranges::find(operands, address.argument, &Cut::Operand::argument)->scratch_place =
          places.at(address.node);
    }
    joint.launches.push_back(std::move(launch));
  }
  joint.strips = std::make_shared<Strips>(std::move(strips));
  return joint;
}

void run_strip(const BoundLaunch& launch, const Cut& cut, runtime::Device& device,
               std::int64_t first, std::int64_t rows, std::byte* scratch,
               std::span<Bits> arguments) {
  const std::size_t last = cut.extents.size() - 1;
  for (std::size_t axis = last + 1; axis-- > 0; first /= cut.extents[axis]) {
    for (const auto& [argument, strides, place] : cut.operands) {
      if (!place) arguments[argument] += to_bits(first % cut.extents[axis] * strides[axis]);
    }
  }
  for (const auto& [argument, strides, place] : cut.operands) {
    if (place) arguments[argument] += to_bits(scratch + *place);
  }
  const auto extent = [&](std::size_t axis) {
    return axis == last ? rows * cut.points_per_row : 1;
  };
  if (!launch.matmul) {
    for (std::size_t axis = 0; axis <= last; ++axis)
      arguments[ir::Space::extent_argument(axis)] = to_bits(extent(axis));
    return launch.kernel->executable->launch(arguments);
  }
  runtime::Matmul part = *launch.matmul;
  for (std::size_t axis = 0; axis <= last; ++axis)
    (axis < part.batch.size() ? part.batch[axis] : part.rows) = extent(axis);
  multiply(device, part, arguments);
}

}  // namespace

void join_in_strips(const PlanGraph& nodes, const std::vector<Alias>& wanted, int threads,
                    std::vector<Step>& steps) {
  const auto may_begin = [](const Step& step) {
    return can_be_cut(step) && step.launches[0].matmul;
  };
  if (std::ranges::none_of(steps, may_begin)) return;
  std::map<NodeId, int> readers;
  for (const Alias& alias : wanted) ++readers[alias.access.node];
  for (const Step& step : steps) {
    for (const NodeId read : step.reads) ++readers[read];
  }
  for (std::size_t first = 0; first < steps.size(); ++first) {
    while (may_begin(steps[first])) {
      const Chain chain(nodes, steps, first, threads);
      std::optional<Strips> strips = chain.strips();
      if (!strips) break;
      // The steps in between move up, the joint one comes last, and empty ones fill the gap.
      std::vector<Step> members;
      std::size_t kept = first;
      for (std::size_t number = first; number <= chain.members.back(); ++number) {
        Step step = std::exchange(steps[number], {});
        if (std::ranges::count(chain.members, number) > 0) {
          members.push_back(std::move(step));
        } else {
          steps[kept++] = std::move(step);
        }
      }
      steps[chain.members.back()] = join(nodes, std::move(members), std::move(*strips), readers);
    }
  }
  std::erase_if(steps, [](const Step& step) { return step.outputs.empty(); });
}

void run_in_strips(const Step& step, std::span<const Bits> arguments) {
  constexpr double kTimePerByte = 0.1;  // In nanoseconds.
  const Strips& strips = *step.strips;
  double time = 0;
  for (const BoundLaunch& launch : step.launches)
    time += kTimePerByte * static_cast<double>(launch.bytes);
  const int threads = runtime::threads_for(time);
  const runtime::Buffer scratch(step.device->allocator(), threads * strips.scratch_bytes);
  runtime::parallel_for(threads, [&](int thread) {
    std::vector<Bits> own;
    const std::int64_t end = runtime::share_begin(strips.count(), 1, thread + 1, threads);
    for (auto strip = runtime::share_begin(strips.count(), 1, thread, threads); strip < end;
         ++strip) {
      const auto part = static_cast<int>(strip % strips.parts);
      const std::int64_t first = runtime::share_begin(strips.rows_per_run, 1, part, strips.parts);
      const std::int64_t rows =
          runtime::share_begin(strips.rows_per_run, 1, part + 1, strips.parts) - first;
      own.assign(arguments.begin(), arguments.end());
      std::span<Bits> rest = own;
      for (std::size_t i = 0; i < step.launches.size(); ++i) {
        const std::size_t count = step.launches[i].arguments.size();
        run_strip(step.launches[i], strips.cuts[i], *step.device,
                  strip / strips.parts * strips.rows_per_run + first, rows,
                  scratch.data() + thread * strips.scratch_bytes, rest.first(count));
        rest = rest.subspan(count);
      }
    }
  });
}

}  // namespace frit::fusion
