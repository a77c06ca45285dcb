#include "backends/cpu/strided_programs.hpp"

#include <algorithm>

namespace frit::cpu {

TieredProgram& StridedPrograms::find(std::span<const Bits> arguments) {
  constexpr std::size_t kMostCopies = 16;
  std::string key;
  for (const std::size_t number : strides_) {
    const auto stride = from_bits<std::int64_t>(arguments[number]);
    key += static_cast<char>(stride >= -1 && stride < kShortRow ? stride : 0);
  }
  if (key.find_first_not_of('\0') == std::string::npos) return general_;
  const std::lock_guard lock(mutex_);
  if (const auto found = copies_.find(key); found != copies_.end()) return found->second;
  if (copies_.size() == kMostCopies) return general_;
  ir::Program copy = general_.program();
  for (ir::Instruction& each : copy.instructions) {
    const auto found = std::ranges::find(strides_, each.immediate);
    if (each.op != ir::Op::kArgument || found == strides_.end() ||
        key[found - strides_.begin()] == 0)
      continue;
    each.op = ir::Op::kConstant;
    each.immediate = arguments[*found];
  }
  return copies_.try_emplace(key, std::move(copy)).first->second;
}

}  // namespace frit::cpu
