#include "backends/cuda/cudnn.hpp"

#include <algorithm>
#include <optional>

#include "backends/cuda/matmul.hpp"
#include "base/small_vector.hpp"
#include "platform/vendors.hpp"
#include "runtime/buffer.hpp"

namespace frit::cuda {
namespace {

const auto& find_cudnn() {
  return platform::open_once([] {
    has_cublas();  // cuDNN opens a part of cuBLAS by name alone, and should find frit's.
    return Cudnn{platform::open_cuda_library("cudnn", {9})};
  });
}

const Cudnn& cudnn() { return find_cudnn().require(); }

bool is_out_of_memory(int status) {
  return status == Cudnn::kOutOfHostMemory || status == Cudnn::kOutOfMemory;
}

bool is_unsupported(int status) {
  return status / Cudnn::kKindOfStatus == Cudnn::kUnsupported / Cudnn::kKindOfStatus;
}

void check(const Current& current, const char* name, int status) {
  if (status == kSuccess) return;
  const std::string text =
      fmt::format("{}: {} failed: {}.", current.device().name, name, cudnn().error_name(status));
  if (is_out_of_memory(status)) fail<MemoryError>("{}", text);
  fail<DeviceError>("{} With FRIT_LIBRARIES=0, frit does without cuDNN.", text);
}

void call_cudnn(const Current& current, const auto& entry, auto... arguments) {
  check(current, entry.name, entry(arguments...));
}

std::vector<int> notes_on(const Current& current, const Descriptor& engine,
                          Cudnn::Attribute notes) {
  std::vector<int> all(static_cast<std::size_t>(engine.get(current, notes, 0, nullptr)));
  if (!all.empty()) engine.get(current, notes, std::ssize(all), all.data());
  return all;
}

}  // namespace

bool has_cudnn() { return find_cudnn().api.has_value(); }

std::string describe_cudnn() {
  return has_cudnn() ? fmt::format("cuDNN: found ({})\n", cudnn().library.path())
                     : fmt::format("cuDNN: missing ({})\n", find_cudnn().problem);
}

DnnHandle start_cudnn(const Current& current) {
  DnnHandle handle = nullptr;
  call_cudnn(current, cudnn().create, &handle);
  call_cudnn(current, cudnn().set_stream, handle, current.stream());
  return handle;
}

Descriptor::Descriptor(const Current& current, int kind)
    : handle_(nullptr, cudnn().destroy_descriptor.function) {
  DescriptorHandle created = nullptr;
  call_cudnn(current, cudnn().create_descriptor, kind, &created);
  handle_.reset(created);
}

void Descriptor::set(const Current& current, Cudnn::Attribute attribute, std::int64_t count,
                     const void* values) const {
  call_cudnn(current, cudnn().set, handle(), attribute.name, attribute.type, count, values);
}

std::int64_t Descriptor::get(const Current& current, Cudnn::Attribute attribute, std::int64_t room,
                             void* values) const {
  std::int64_t count = 0;
  call_cudnn(current, cudnn().get, handle(), attribute.name, attribute.type, room, &count, values);
  return count;
}

void Descriptor::finalize(const Current& current) const {
  call_cudnn(current, cudnn().finalize, handle());
}

bool Descriptor::try_to_finalize(const Current& current) const {
  const int status = cudnn().finalize(handle());
  if (!is_unsupported(status)) check(current, cudnn().finalize.name, status);
  return status == kSuccess;
}

Operation::Operation(const Current& current, DnnHandle handle, std::vector<Descriptor> descriptors,
                     Allowances allowances)
    : handle_(handle), allowances_(allowances), descriptors_(std::move(descriptors)) {
  Descriptor graph(current, Cudnn::kGraph);
  graph.set(current, Cudnn::kOperations, descriptors_.back().handle());
  graph.set(current, Cudnn::kGraphHandle, handle);
  if (!graph.try_to_finalize(current)) return;
  DescriptorHandle finished = descriptors_.emplace_back(std::move(graph)).handle();
  for (const int ranking : {Cudnn::kBestEngines, Cudnn::kFallbackEngines}) {
    rank_engines(current, finished, ranking);
    if (plan_with_next_engine(current)) return;
  }
}

void Operation::rank_engines(const Current& current, DescriptorHandle graph, int ranking) {
  const Descriptor& heuristic = descriptors_.emplace_back(current, Cudnn::kHeuristic);
  heuristic.set(current, Cudnn::kRankedGraph, graph);
  heuristic.set(current, Cudnn::kRanking, ranking);
  if (!heuristic.try_to_finalize(current)) return;
  std::vector<Descriptor> ranked;
  std::vector<DescriptorHandle> handles;
  for (std::int64_t left = heuristic.get(current, Cudnn::kRanked, 0, nullptr); left > 0; --left)
    handles.push_back(ranked.emplace_back(current, Cudnn::kConfiguration).handle());
  if (ranked.empty()) return;
  const std::int64_t count = heuristic.get(current, Cudnn::kRanked, std::ssize(handles),
                                           static_cast<void*>(handles.data()));
  std::move(ranked.begin(), ranked.begin() + std::min(count, std::ssize(ranked)),
            std::back_inserter(configurations_));
}

// Fourier and Winograd transforms can give a small result the wrong sign, and turn an infinity into
// NaN. An engine that is compiled at run time takes seconds for each new shape.
bool Operation::is_sound(const Current& current, const Descriptor& configuration) const {
  const Descriptor engine(current, Cudnn::kEngine);
  DescriptorHandle filled = engine.handle();
  configuration.get(current, Cudnn::kOwnEngine, 1, static_cast<void*>(&filled));
  const auto is_harmless = [&](int note) {
    return note == Cudnn::kPropagatesNans ||
           (note == Cudnn::kUsesTensorCores && allowances_.tensor_cores);
  };
  return std::ranges::all_of(notes_on(current, engine, Cudnn::kNumericalNotes), is_harmless) &&
         std::ranges::count(notes_on(current, engine, Cudnn::kBehaviorNotes),
                            Cudnn::kCompilesAtRunTime) == 0;
}

bool Operation::plan_with_next_engine(const Current& current) {
  for (; tried_ < configurations_.size(); ++tried_) {
    if (!is_sound(current, configurations_[tried_])) continue;
    Descriptor plan(current, Cudnn::kPlan);
    plan.set(current, Cudnn::kPlanHandle, handle_);
    plan.set(current, Cudnn::kOwnConfiguration, configurations_[tried_].handle());
    if (!plan.try_to_finalize(current)) continue;
    std::int64_t bytes = 0;
    plan.get(current, Cudnn::kWorkspaceBytes, 1, &bytes);
    if (bytes > allowances_.workspace_bytes) continue;
    plans_.push_back(std::move(plan));
    workspace_bytes_ = bytes;
    ++tried_;
    return true;
  }
  return false;
}

// The device works in order, so the workspace may be freed while the work waits.
void Operation::run(const Current& current, std::span<const std::byte* const> tensors,
                    runtime::CachingAllocator& allocator) {
  SmallVector<std::int64_t, 4> ids;
  while (ids.size() < tensors.size()) ids.push_back(std::ssize(ids));
  const auto execute = [&] {
    std::optional<runtime::Buffer> workspace;
    if (workspace_bytes_ > 0) workspace.emplace(allocator, workspace_bytes_);
    const Descriptor pack(current, Cudnn::kVariantPack);
    pack.set(current, Cudnn::kTensorIds, std::ssize(ids), ids.begin());
    pack.set(current, Cudnn::kAddresses, std::ssize(ids), static_cast<const void*>(tensors.data()));
    pack.set(current, Cudnn::kWorkspace, workspace ? workspace->data() : nullptr);
    pack.finalize(current);
    return cudnn().execute(handle_, plans_.back().handle(), pack.handle());
  };
  // A lack of memory is no reason to go on: the bits would then depend on how much was free.
  int status = execute();
  while (status != kSuccess && !is_out_of_memory(status) && plan_with_next_engine(current))
    status = execute();
  check(current, cudnn().execute.name, status);
}

}  // namespace frit::cuda
