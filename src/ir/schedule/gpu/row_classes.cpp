// The mappings of kernels with reductions. All of them add in the one order, so the choice is about
// speed alone: enough threads, and enough bytes on their way in each.

#include <algorithm>
#include <bit>

#include "ir/core/threads.hpp"
#include "ir/schedule/gpu/mapping.hpp"

namespace frit::ir {
namespace {

using Form = GpuMapping::Form;

/// A chunk unrolls the body. These bound the compile time, and keep its values in registers.
constexpr int kMostUnrolledForRows = 4096;
constexpr std::size_t kMostRegisters = 128;

/// About so many keep the memory of a large GPU busy.
constexpr std::int64_t kEnoughThreads = 1 << 16;
/// Memory is fetched in pieces of this size.
constexpr std::size_t kSectorBytes = 32;

/// A body of up to so many instructions waits for its loads, and not for arithmetic.
constexpr int kMostLightInstructions = 128;

constexpr int kSmallTeam = kGroupSize / kReduceLanes;
constexpr int kLongChunk = 16;
constexpr int kShortChunk = kReduceLanes / kSmallTeam;

/// The classes that can be held without wide loads, shortest first. The last two pay only with
/// several passes.
constexpr std::array<GpuMapping, 5> kHeldAlongRows{{{Form::kHeld, kSmallTeam, kShortChunk},
                                                    {Form::kHeld, kReduceLanes, kShortChunk},
                                                    {Form::kHeld, kReduceLanes, kLongChunk},
                                                    {Form::kHeld, kReduceLanes, 2 * kLongChunk},
                                                    {Form::kHeld, kGroupSize, kLongChunk}}};
static_assert(kGroupSize * kLongChunk == kReduceBlock);

/// Those with wide loads, as the threads of a team and the elements of each. The second class of a
/// length is for larger bodies.
constexpr std::array<std::array<int, 2>, 12> kHeldWidely{{{32, 8},
                                                          {32, 16},
                                                          {64, 8},
                                                          {32, 24},
                                                          {64, 16},
                                                          {128, 8},
                                                          {64, 24},
                                                          {128, 16},
                                                          {256, 8},
                                                          {128, 24},
                                                          {256, 16},
                                                          {256, 32}}};

Form unheld_form(std::int64_t length) {
  return length > kReduceBlock ? Form::kStepped : Form::kStreamed;
}

}  // namespace

bool stages_terms(const Space& space, const GpuMapping& mapping, DType type) {
  return lanes_run_along_rows(space) && mapping.team * mapping.width > kReduceLanes &&
         is_floating(type);
}

int staged_values(const Space& space, const GpuMapping& mapping, DType type) {
  if (!lanes_run_along_rows(space)) return kGroupSize * mapping.width;
  return kGroupSize * (stages_terms(space, mapping, type) ? mapping.elements_per_thread() : 1);
}

bool GpuMapper::fits(const GpuMapping& mapping) const {
  std::int64_t bytes = 0;
  for (const DType type : reduced_types_)
    bytes += staged_values(space_, mapping, type) * element_bytes(type);
  const int elements = mapping.elements_per_thread();
  return bytes <= target_.shared_bytes && instructions_ * elements <= kMostUnrolledForRows &&
         registers_ * static_cast<std::size_t>(elements) +
                 registers_per_load_ * static_cast<std::size_t>(mapping.chunk) <=
             kMostRegisters;
}

std::optional<GpuMapping> GpuMapper::map_along_rows_widely(std::int64_t length) const {
  const auto if_it_fits = [&](Form form, int team, int elements) {
    const GpuMapping mapping{form, team, elements / widest_, widest_};
    return fits(mapping) ? std::optional(mapping) : std::nullopt;
  };
  // The threads of such a team have a reduction's lanes between them, and need no staging.
  if (length <= std::int64_t{kShortChunk} * kReduceLanes) {
    const auto chunk = std::bit_ceil(static_cast<unsigned>(divide_up(length, kReduceLanes)));
    return if_it_fits(Form::kHeld, kReduceLanes / widest_, static_cast<int>(chunk) * widest_);
  }
  for (const auto [team, elements] : kHeldWidely) {
    const std::int64_t room = std::int64_t{team} * elements;
    if (room < length || room >= 2 * length) continue;
    if (const auto held = if_it_fits(Form::kHeld, team, elements)) return held;
  }
  if (length <= kReduceBlock) return {};
  return if_it_fits(Form::kStepped, kGroupSize, kLongChunk);
}

GpuMapping GpuMapper::map_along_rows(std::int64_t rows, std::int64_t length) const {
  for (const GpuMapping& held : std::span(kHeldAlongRows).first(has_several_passes_ ? 5 : 3)) {
    if (length <= std::int64_t{held.team} * held.chunk && fits(held)) return held;
  }
  const Form form = unheld_form(length);
  const GpuMapping at_once{form, kGroupSize, kLongChunk}, in_turns{form, kReduceLanes, kLongChunk};
  const bool has_few_tasks = rows * divide_up(length, kReduceBlock) * kReduceLanes < kEnoughThreads;
  if (form == Form::kStepped && has_few_tasks && fits(at_once)) return at_once;
  return fits(in_turns) ? in_turns : GpuMapping{form, kReduceLanes, kShortChunk};
}

// Neighbouring threads take neighbouring rows. A team has at most one thread for each of a
// reduction's lanes, so with few rows, narrower loads are the only way to more threads.
GpuMapping GpuMapper::map_across_rows(std::int64_t rows, std::int64_t length, bool is_wide) const {
  constexpr int kShortRow = 8, kLongRowForSmallTeam = 256, kElementsInFlight = 32;
  const int team = length <= kShortRow                        ? 1
                   : is_wide && length > kLongRowForSmallTeam ? kReduceLanes
                                                              : kSmallTeam;
  const std::int64_t threads = rows * divide_up(length, kReduceBlock) * team;
  const auto side_by_side = static_cast<std::size_t>(kGroupSize / team);
  int width = is_wide ? widest_ : 1;
  while (width > 1 && threads < kEnoughThreads * width &&
         side_by_side * largest_ * static_cast<std::size_t>(width) > kSectorBytes)
    width /= 2;
  for (; width > 0; width /= 2) {
    if (const GpuMapping held{Form::kHeld, 1, kShortRow, width}; team == 1) {
      if (fits(held)) return held;
      continue;
    }
    for (int chunk = std::min(kElementsInFlight / width, kLongChunk); chunk >= kShortChunk;
         chunk /= 2) {
      GpuMapping mapping{unheld_form(length), team, chunk, width};
      if (!fits(mapping)) continue;
      if (team == kReduceLanes && instructions_ <= kMostLightInstructions) mapping.resident = 2;
      return mapping;
    }
  }
  return {unheld_form(length), kSmallTeam, kShortChunk};
}

GpuMapping GpuMapper::map_rows(Arguments arguments, std::int64_t rows, std::int64_t length) const {
  if (contracts_) return {Form::kStreamed, 1};  // A matmul has a schedule of its own.
  const bool is_wide =
      widest_ > 1 && is_aligned(arguments, widest_, false) && is_aligned(arguments, widest_, true);
  const bool is_ragged = Space::extent(arguments, space_.lane_axis) % widest_ != 0;
  if (!lanes_run_along_rows(space_)) return map_across_rows(rows, length, is_wide && !is_ragged);
  const bool may_be_ragged =
      length > kReduceBlock && space_.reduced_rank == 1 && strided_.empty() && !follows_data_;
  std::optional<GpuMapping> wide;
  if (is_wide && (!is_ragged || may_be_ragged)) wide = map_along_rows_widely(length);
  if (wide) {
    wide->is_ragged = is_ragged;
    return *wide;
  }
  return map_along_rows(rows, length);
}

}  // namespace frit::ir
