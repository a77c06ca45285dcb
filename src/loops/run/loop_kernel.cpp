#include "loops/run/loop_kernel.hpp"

#include <algorithm>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "base/borrowed.hpp"
#include "fusion/replay.hpp"
#include "graph/node_key.hpp"
#include "graph/walk.hpp"
#include "kernel/operands.hpp"
#include "loops/run/chunks.hpp"
#include "loops/run/loop_program.hpp"
#include "loops/run/systems.hpp"
#include "loops/run/unroller.hpp"
#include "runtime/cache.hpp"

namespace frit::loops {
namespace {

constexpr std::size_t kLoopCacheWords = std::size_t{1} << 18;
/// A first chunk has about so many instructions, which even the interpreter runs in milliseconds.
constexpr std::int64_t kInstructionsPerChunk = std::int64_t{1} << 19;
/// With fewer steps, loading and storing the carries would count.
constexpr std::int64_t kFewestSteps = 32;

/// Every GPU has room for so many among a kernel's parameters.
constexpr std::size_t kMostGpuTensors = 60;

struct LoopKernel {
  /// Null if the body does not suit a kernel.
  std::shared_ptr<runtime::Executable> executable{};
  Shape grid{};
  /// Their nodes are places in the walk.
  std::vector<fusion::FusedKernel::ConstantPart> scalars{};
  std::vector<bool> is_in_memory{};
  std::vector<UnrolledStep::Check> checks{};
  std::int64_t first_chunk = 0;
  /// For profiles.
  std::vector<std::string> ops{};
};

/// The nodes of a loop and of the short ones in it, and a key of all but its own length and the
/// values of constants.
struct Structure {
  graph::Walk walk;
  Key key;

  void read(const Loop& loop, const runtime::Device& device) {
    const std::lock_guard lock(graph::graph_mutex());
    KeyWriter writer(key);
    writer.add(device.serial);
    walk.clear();
    add(loop, writer);
    for (std::int32_t place = 0; place < walk.size();) {  // Inner loops add to the walk.
      const graph::Node& node = *walk[place++].node;
      write_key(writer, node, 0);
      if (node.kind() == graph::Kind::kOverwrite) writer.add(to_bits(node.layout->offset));
      if (node.kind() != graph::Kind::kPrimitive) continue;
      const Loop* inner = short_loop_in(node);
      writer.add(to_bits(inner != nullptr ? inner->length : 0));
      if (inner != nullptr) add(*inner, writer);
    }
    writer.finish();
  }

  void add(const Loop& loop, KeyWriter& writer) {
    const auto& [parameters, results] = loop.body;
    writer.add_all(std::array<std::size_t, 6>{parameters.size(), results.size(), loop.carries,
                                              loop.scanned, loop.reverse,
                                              loop.condition.has_value()});
    for (const Ref<graph::Node>& each : parameters) writer.add(to_bits(walk.add(*each)));
    for (const Ref<graph::Node>& each : results) writer.add(to_bits(walk.add(*each)));
    if (loop.condition) writer.add(to_bits(walk.add(*loop.condition->results[0])));
  }
};

LoopKernel compile(const Loop& loop, UnrolledStep step, const graph::Walk& walk,
                   runtime::Device& device) {
  const ir::GridKernel program = make_loop_program(loop, step);
  const std::int64_t systems = element_count(step.kernel.shape);
  ++runtime::counters().compilations;
  LoopKernel kernel{
      device.prepare(program),
      step.kernel.shape,
      std::move(step.kernel.scalars),
      std::move(step.is_in_memory),
      std::move(step.checks),
      std::max(kInstructionsPerChunk / program.program.size() / systems, kFewestSteps)};
  for (auto& [node, part] : kernel.scalars) {
    node = static_cast<fusion::NodeId>(
        std::ranges::find(walk, step.constants[node], &graph::Visit::node) - walk.begin());
  }
  for (const graph::Visit& visit : walk) {
    if (visit.kind == graph::Kind::kMap) kernel.ops.emplace_back(visit.node->formula->name());
  }
  return kernel;
}

LoopKernel make_loop_kernel(const Loop& loop, const graph::Walk& walk, runtime::Device& device) {
  const std::size_t tensors = loop.body.parameters.size() + loop.body.results.size();
  if (!device.is_host() && tensors > kMostGpuTensors) return {};
  std::size_t nodes = 0;
  for (const graph::Visit& visit : walk) {
    const Loop* inner = short_loop_in(*visit.node);
    if (!visit.node->inputs().empty()) nodes += inner != nullptr ? to_bits(inner->length) : 1;
  }
  for (const Shape& grid : grids_to_try(loop)) {
    if (auto step = unroll_step(loop, grid, nodes))
      return compile(loop, std::move(*step), walk, device);
  }
  return {};
}

/// One call of a loop's kernel, chunk by chunk.
class KernelRun {
 public:
  KernelRun(const Loop& loop, const LoopKernel& kernel, const graph::Walk& walk,
            const ops::Tensors& inputs, const ops::Tensors& outputs)
      : loop_(loop),
        kernel_(kernel),
        device_(ops::device_of(outputs[0])),
        at_(loop, kernel.grid),
        words_(kernel.grid.begin(), kernel.grid.end()) {
    words_.resize(at_.inputs);
    for (const Tensor& each : inputs) words_.push_back(to_bits(ops::address_of(each)));
    for (const Tensor& each : outputs) words_.push_back(to_bits(ops::address_of(each)));
    for (const auto& [node, part] : kernel.scalars) words_.push_back(walk[node].node->value[part]);
    if (!loop.condition && kernel.checks.empty()) return;
    status_.resize(word_of_check(kernel.checks.size()));
    status_buffer_.emplace(device_.allocator(), std::ssize(std::as_bytes(std::span(status_))));
    words_[at_.status] = to_bits(status_buffer_->data());
  }

  void run() {
    run_in_chunks(loop_, device_, kernel_.first_chunk, [&](std::int64_t first, std::int64_t count) {
      if (first > 0) pass_carries_on();
      return run_chunk(first, count);
    });
    if (!are_in_spares_) return;
    pass_carries_on();
    run_chunk(0, 0);
  }

 private:
  /// Returns false once a while loop has ended.
  bool run_chunk(std::int64_t first, std::int64_t count) {
    words_[at_.first_index] = to_bits(loop_.reverse ? loop_.length - 1 - first : first);
    words_[at_.steps] = to_bits(count);
    auto* const status = reinterpret_cast<std::byte*>(status_.data());
    std::ranges::fill(status_, 0);
    if (status_buffer_) device_.upload(status_buffer_->data(), status, status_buffer_->bytes());
    kernel_.executable->launch(words_);
    if (status_buffer_) device_.download(status, status_buffer_->data(), status_buffer_->bytes());
    for (std::size_t check = 0; check < kernel_.checks.size(); ++check) {
      const auto& [bounds, dtype] = kernel_.checks[check];
      if (status_[word_of_check(check)] != 0)
        bounds.reject(decode(status_[word_of_check(check) + 1], dtype == uint64 ? uint64 : int64));
    }
    return !loop_.condition || status_[kUnfinishedWord] != 0;
  }

  /// A system may begin after another has stored a carry that they share. So the carries in
  /// registers go back and forth between the outputs and spare buffers.
  void pass_carries_on() {
    const bool has_spares = !spares_.empty();
    for (std::size_t i = 0; i < loop_.carries; ++i) {
      if (kernel_.is_in_memory[i]) continue;
      if (!has_spares) {
        spares_.emplace_back(device_.allocator(), loop_.body.results[i]->bytes());
        words_[at_.inputs + i] = to_bits(spares_.back().data());
      }
      std::swap(words_[at_.inputs + i], words_[at_.outputs + i]);
    }
    are_in_spares_ = !are_in_spares_;
  }

  const Loop& loop_;
  const LoopKernel& kernel_;
  runtime::Device& device_;
  LoopArguments at_;
  std::vector<Bits> words_, status_;
  std::optional<runtime::Buffer> status_buffer_;
  std::list<runtime::Buffer> spares_;
  bool are_in_spares_ = false;
};

}  // namespace

bool run_as_kernel(const Loop& loop, const ops::Tensors& inputs, const ops::Tensors& outputs) {
  static auto* const cache = new runtime::Cache<const LoopKernel>(kLoopCacheWords);
  runtime::Device& device = ops::device_of(outputs[0]);
  const Borrowed<Structure> structure;
  structure->read(loop, device);
  const std::shared_ptr<const LoopKernel> kernel = cache->get(structure->key, [&] {
    return std::make_shared<LoopKernel>(make_loop_kernel(loop, structure->walk, device));
  });
  if (!kernel->executable) return false;
  for (std::size_t i = 0; i < loop.carries; ++i) {
    if (!kernel->is_in_memory[i]) continue;
    fusion::copy_within(device, ops::address_of(outputs[i]), ops::address_of(inputs[i]),
                        loop.body.results[i]->bytes());
  }
  const auto describe = [&] {
    runtime::Work work =
        kernel::work_of(fmt::format("loop kernel over {}", kernel->grid), inputs, outputs);
    work.ops = kernel->ops;
    return work;
  };
  runtime::as_launch(device, describe,
                     [&] { KernelRun(loop, *kernel, structure->walk, inputs, outputs).run(); });
  return true;
}

}  // namespace frit::loops
