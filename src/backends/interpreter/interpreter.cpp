// Runs each instruction over a tile of lanes. It starts at once, and is the reference for the bits.

#include <algorithm>
#include <atomic>
#include <cstring>
#include <new>

#include "backends/interpreter/bytecode.hpp"
#include "base/borrowed.hpp"
#include "runtime/scratch.hpp"

namespace frit::interpreter {
namespace {

using ir::Id;
using ir::Op;

void copy_strided(std::byte* target, std::int64_t target_stride, const std::byte* source,
                  std::int64_t source_stride, std::int64_t count, std::size_t size) {
  with_size(size, [&]<typename T>(T) {
    constexpr auto kSize = static_cast<std::int64_t>(sizeof(T));
    if (target_stride == 1 && source_stride == 1) {
      std::memcpy(target, source, static_cast<std::size_t>(count * kSize));
    } else if (target_stride == 1 && source_stride == 0) {
      T value;
      std::memcpy(&value, source, sizeof(T));
      for (std::int64_t i = 0; i < count; ++i) std::memcpy(target + i * kSize, &value, sizeof(T));
    } else {
      for (std::int64_t i = 0; i < count; ++i) {
        std::memcpy(target + i * target_stride * kSize, source + i * source_stride * kSize,
                    sizeof(T));
      }
    }
  });
}

class Machine {
 public:
  static std::size_t frame_bytes(const Bytecode& code) {
    return code.frame_size + (code.commands.size() + 1) * sizeof(Input);
  }

  Machine(const Bytecode& code, const Bits* arguments, std::byte* frame)
      : code_(code), arguments_(arguments), frame_(frame) {
    lanes_ =
        reinterpret_cast<Input*>(frame_ + (code.frame_size / sizeof(Input) + 1) * sizeof(Input));
  }

  void run() {
    const auto end = static_cast<Id>(code_.commands.size());
    for (Id id = 0; id < end; ++id) {
      const Command& current = command(id);
      if (current.instruction.varying && current.instruction.op <= Op::kBitcast) {
        compute_tile(id, current);
      } else {
        id = execute(id, current);
      }
    }
  }

 private:
  const Command& command(Id id) const { return code_.commands[id]; }
  std::byte* slot(Id id) const { return frame_ + command(id).slot; }
  bool holds(Id id) const { return *slot(id) != std::byte{0}; }
  std::int64_t chunks() const { return (count_ + kChunk - 1) / kChunk; }

  template <typename T = std::int64_t>
  T word(Id id) const {
    T value;
    std::memcpy(static_cast<void*>(&value), slot(id), sizeof(T));
    return value;
  }

  /// The address that a load or a store starts at.
  std::byte* address(const Command& access) const {
    const auto& operands = access.instruction.operands;
    return word<std::byte*>(operands[0]) + word(operands[1]) * access.size;
  }

  /// Operands that an instruction lacks repeat its last one, so that loops may read all three.
  template <typename Get>
  static Inputs inputs_of(const Command& current, const Get& get) {
    const auto& operands = current.instruction.operands;
    Inputs inputs;
    inputs[0] = get(operands[0]);
    inputs[1] = operands[1] == ir::kNone ? inputs[0] : get(operands[1]);
    inputs[2] = operands[2] == ir::kNone ? inputs[1] : get(operands[2]);
    return inputs;
  }

  void compute_tile(Id id, const Command& current) {
    current.loop(slot(id), inputs_of(current, [&](Id operand) { return lanes_[operand]; }),
                 chunks());
    publish(id);
  }

  /// Makes the value in its slot available to lanes.
  void publish(Id id) {
    const Command& current = command(id);
    if (current.instruction.varying) {
      lanes_[id] = {slot(id), std::size_t{kChunk} * current.size};
    } else if (current.copies != kNowhere) {
      copy_strided(frame_ + current.copies, 1, slot(id), 0, kChunk, current.size);
      lanes_[id] = {frame_ + current.copies, 0};
    }
  }

  void copy_lanes(std::byte* target, std::int64_t stride, Id value) const {
    const Input source = lanes_[value];
    copy_strided(target, stride, source.data, source.stride == 0 ? 0 : 1, count_,
                 command(value).size);
  }

  void assign(Id target, Id value) const {
    if (command(target).instruction.varying) return copy_lanes(slot(target), 1, value);
    std::memcpy(slot(target), slot(value), sizeof(Bits));
  }

  /// Runs one command, and returns the command after which to continue.
  Id execute(Id id, const Command& current) {
    const ir::Instruction& instruction = current.instruction;
    const auto [a, b, c, d] = instruction.operands;
    switch (instruction.op) {
      case Op::kConstant: std::memcpy(slot(id), &instruction.immediate, sizeof(Bits)); break;
      case Op::kArgument:
      case Op::kBuffer:
        std::memcpy(slot(id), arguments_ + instruction.immediate, sizeof(Bits));
        break;
      case Op::kLookup: look_up(id, current); break;
      case Op::kLoad: load(id, current); break;
      case Op::kLoadLanes: load_lanes(id, current); return id;
      case Op::kStore: store(current); return id;
      case Op::kLoadIf: load_if(id, current); break;
      case Op::kStoreIf: store_if(current); return id;
      case Op::kAtomic: combine_atomically(current); return id;
      case Op::kStoreLanes: copy_lanes(address(current), word(c), d); return id;
      case Op::kStreamLanes: copy_lanes(address(current), 1, d); return id;
      case Op::kVariable:
      case Op::kRead: assign(id, a); break;
      case Op::kWrite: assign(a, b); return id;
      case Op::kIf: return holds(a) ? id : current.target;
      case Op::kBreakIf: return holds(a) ? current.target : id;
      case Op::kForLanes: return start_tile(id, word(a)) ? id : current.target;
      case Op::kEnd: return end_block(id, current.target);
      case Op::kLane:
        for (std::int64_t i = 0; i < count_; ++i) std::memcpy(slot(id) + i * 8, &i, sizeof(i));
        break;
      case Op::kAny: *slot(id) = static_cast<std::byte>(any(a)); break;
      case Op::kAccumulator:
        copy_strided(slot(id), 1, slot(a), 0, kChunk, current.size);
        next_cell(id) = 0;
        return id;
      case Op::kAccumulate: accumulate(current); return id;
      case Op::kFold: fold(id, current); break;
      case Op::kLoop:
      case Op::kPrefetch: return id;
      default:
        current.loop(slot(id), inputs_of(current, [&](Id operand) { return Input{slot(operand)}; }),
                     1);
    }
    publish(id);
    return id;
  }

  bool start_tile(Id loop, std::int64_t first) {
    count_ = std::min(kTile, word(command(loop).instruction.operands[1]) - first);
    std::memcpy(slot(loop), &first, sizeof(first));
    publish(loop);
    return count_ > 0;
  }

  Id end_block(Id id, Id opener) {
    const Op op = command(opener).instruction.op;
    const bool again =
        op == Op::kLoop || (op == Op::kForLanes && start_tile(opener, word(opener) + count_));
    return again ? opener : id;
  }

  /// Calls `f` with each lane's number and element, for an access whose position varies.
  template <typename Function>
  void for_each_element(const Command& access, const Function& f) const {
    const auto& operands = access.instruction.operands;
    const auto* positions = reinterpret_cast<const std::int64_t*>(lanes_[operands[1]].data);
    with_size(access.size, [&, count = count_]<typename T>(T) {
      T* const elements = word<T*>(operands[0]);
      for (std::int64_t lane = 0; lane < count; ++lane) f(lane, elements[positions[lane]]);
    });
  }

  void load(Id id, const Command& access) const {
    const bool varying = access.instruction.varying;
    std::byte* const result = slot(id);
    if (varying) {
      for_each_element(access, [result]<typename T>(std::int64_t lane, T& element) {
        reinterpret_cast<T*>(result)[lane] = element;
      });
    } else {
      std::memcpy(result, address(access), access.size);
    }
    if (access.instruction.type == bool_)
      normalize_bools({result, static_cast<std::size_t>(varying ? count_ : 1)});
  }

  void store(const Command& access) const {
    const Id value = access.instruction.operands[2];
    if (!access.instruction.varying) {
      std::memcpy(address(access), slot(value), access.size);
      return;
    }
    for_each_element(access, [source = lanes_[value]]<typename T>(std::int64_t lane, T& element) {
      element = reinterpret_cast<const T*>(source.data)[source.stride == 0 ? 0 : lane];
    });
  }

  /// What a lane finds in an operand.
  template <typename T>
  T on_lane(Id operand, std::int64_t lane) const {
    const Input source = lanes_[operand];
    return reinterpret_cast<const T*>(source.data)[source.stride == 0 ? 0 : lane];
  }

  /// As `for_each_element`, for the lanes on which a conditional access takes place.
  template <typename Function>
  void for_each_chosen(const Command& access, const Function& f) const {
    const Id position = access.instruction.operands[1];
    const bool has_own = command(position).instruction.varying;
    with_size(access.size, [&]<typename T>(T) {
      T* const elements = word<T*>(access.instruction.operands[0]);
      for (std::int64_t lane = 0; lane < count_; ++lane) {
        if (on_lane<std::uint8_t>(access.instruction.operands[2], lane) == 0) continue;
        f(lane, elements[has_own ? on_lane<std::int64_t>(position, lane) : word(position) + lane]);
      }
    });
  }

  void load_if(Id id, const Command& access) const {
    const std::span result(slot(id), static_cast<std::size_t>(count_) * access.size);
    std::ranges::fill(result, std::byte{0});
    for_each_chosen(access, [&]<typename T>(std::int64_t lane, T& element) {
      reinterpret_cast<T*>(result.data())[lane] = element;
    });
    if (access.instruction.type == bool_) normalize_bools(result);
  }

  void store_if(const Command& access) const {
    for_each_chosen(access, [&]<typename T>(std::int64_t lane, T& element) {
      element = on_lane<T>(access.instruction.operands[3], lane);
    });
  }

  void combine_atomically(const Command& access) const {
    const auto source = [](const auto& value) {
      return Input{reinterpret_cast<const std::byte*>(&value)};
    };
    for_each_chosen(access, [&]<typename T>(std::int64_t lane, T& element) {
      const std::atomic_ref<T> target(element);
      const T value = on_lane<T>(access.instruction.operands[3], lane);
      T before = target.load(std::memory_order_relaxed);
      T after = 0;
      do {
        access.combine(reinterpret_cast<std::byte*>(&after),
                       {source(before), source(value), source(value)}, 1);
      } while (!target.compare_exchange_weak(before, after, std::memory_order_relaxed));
    });
  }

  void load_lanes(Id id, const Command& load) {
    const std::int64_t stride = word(load.instruction.operands[2]);
    if (load.may_alias && stride == 1 && count_ % kChunk == 0) {
      lanes_[id] = {address(load), std::size_t{kChunk} * load.size};
      return;
    }
    copy_strided(slot(id), 1, address(load), stride, count_, load.size);
    if (load.instruction.type == bool_)
      normalize_bools({slot(id), static_cast<std::size_t>(count_)});
    publish(id);
  }

  void look_up(Id id, const Command& lookup) const {
    const std::vector<Bits>& table = code_.tables[lookup.instruction.immediate].entries;
    const Id index = lookup.instruction.operands[0];
    const bool varying = lookup.instruction.varying;
    const auto* indices =
        reinterpret_cast<const std::uint32_t*>(varying ? lanes_[index].data : slot(index));
    with_size(lookup.size,
              [&, mask = table.size() - 1, count = varying ? count_ : 1]<typename T>(T) {
                auto* __restrict result = reinterpret_cast<T*>(slot(id));
                const Bits* entries = table.data();
                for (std::int64_t i = 0; i < count; ++i)
                  result[i] = static_cast<T>(entries[indices[i] & mask]);
              });
  }

  bool any(Id id) const {
    if (!command(id).instruction.varying) return holds(id);
    return std::memchr(lanes_[id].data, 1, static_cast<std::size_t>(count_)) != nullptr;
  }

  std::byte* cell(Id accumulator, std::int64_t number) const {
    return slot(accumulator) + number * command(accumulator).size;
  }
  std::int64_t& next_cell(Id accumulator) const {
    return *reinterpret_cast<std::int64_t*>(cell(accumulator, kChunk));
  }

  // Whole chunks take the fast loop if they line up with the cells.
  void accumulate(const Command& current) const {
    const Id accumulator = current.instruction.operands[0];
    const Input source = lanes_[current.instruction.operands[1]];
    const auto from = [&](std::int64_t lane) {
      return Input{source.data + (source.stride == 0 ? 0 : lane * current.size), source.stride};
    };
    std::int64_t& next = next_cell(accumulator);
    for (std::int64_t lane = 0; lane < count_;) {
      if (const std::int64_t whole = (count_ - lane) / kChunk; next == 0 && whole > 0) {
        current.loop(slot(accumulator), {from(lane)}, whole);
        lane += whole * kChunk;
      } else {
        std::byte* target = cell(accumulator, next);
        current.combine(target, {Input{target}, from(lane), from(lane)}, 1);
        next = (next + 1) % kChunk;
        ++lane;
      }
    }
  }

  void fold(Id id, const Command& current) const {
    // Twice the cells, so that a whole chunk can be read from the middle.
    alignas(Bits) std::array<std::byte, 2 * kChunk * sizeof(Bits)> cells{};
    alignas(Bits) std::array<std::byte, kChunk * sizeof(Bits)> upper{};
    std::memcpy(cells.data(), slot(current.instruction.operands[0]), kChunk * current.size);
    for (std::int64_t half = kChunk / 2; half > 0; half /= 2) {
      std::memcpy(upper.data(), cells.data() + half * current.size, kChunk * current.size);
      current.loop(cells.data(), {Input{upper.data()}}, 1);
    }
    std::memcpy(slot(id), cells.data(), current.size);
  }

  const Bytecode& code_;
  const Bits* arguments_;
  std::byte* frame_;
  Input* lanes_;            // For each command, where lanes find its value.
  std::int64_t count_ = 0;  // The lanes in use in this iteration of the lane loop.
};

}  // namespace

SpareFrame::SpareFrame(const Bytecode& code)
    : frame(scratch->reserve(Machine::frame_bytes(code))) {}

void run(const Bytecode& code, const Bits* arguments, SpareFrame* spare) try {
  const Borrowed<runtime::Scratch, Machine> memory;
  Machine(code, arguments, memory->reserve(Machine::frame_bytes(code))).run();
} catch (const std::bad_alloc&) {
  if (spare == nullptr) throw;
  const std::lock_guard lock(spare->mutex);
  Machine(code, arguments, spare->frame).run();
}

}  // namespace frit::interpreter
