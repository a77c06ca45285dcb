#include "ops/random/loop_scope.hpp"

#include <algorithm>
#include <utility>

#include "frit/elementwise.hpp"
#include "internal/loops.hpp"
#include "tensor/internals.hpp"

namespace frit::ops {
namespace {

thread_local LoopScope* innermost_loop = nullptr;

}  // namespace

LoopScope::LoopScope(std::uint64_t serial, std::vector<Stream>& streams)
    : serial_(serial), streams_(streams), outer_(std::exchange(innermost_loop, this)) {}

LoopScope::~LoopScope() { innermost_loop = outer_; }

Draws LoopScope::reserve(random::Generator generator, std::uint64_t count,
                         runtime::Device& device) {
  if (innermost_loop == nullptr) {
    const auto [seed, counter] = generator.advance(count);
    return {tensor::wrap(graph::make_constant(device, uint64, {}, counter)), seed};
  }
  std::vector<Stream>& streams = innermost_loop->streams_;
  auto stream = std::ranges::find(streams, generator, &Stream::generator);
  if (stream == streams.end()) {
    Tensor first = tensor::wrap(graph::make_tracer(device, uint64, {}, innermost_loop->serial_));
    stream = streams.insert(stream, {generator, std::move(first)});
  }
  const std::uint64_t before = std::exchange(stream->count, stream->count + count);
  return {(stream->first + before).to_device(tensor::Internals::handle(device)),
          generator.state().seed};
}

}  // namespace frit::ops

bool frit::internal::is_tracing_loop() { return ops::innermost_loop != nullptr; }
