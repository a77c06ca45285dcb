#pragma once

#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "backends/cpu/tiered_program.hpp"

namespace frit::cpu {

/// A program, and copies of it that have small strides as constants. The compiler can then use
/// shuffles where it would have to gather.
class StridedPrograms {
 public:
  /// `strides` are the numbers of the arguments that may become constants.
  StridedPrograms(ir::Program program, std::vector<std::size_t> strides)
      : general_(std::move(program)), strides_(std::move(strides)) {}

  TieredProgram& choose(std::span<const Bits> arguments) {
    return strides_.empty() ? general_ : find(arguments);
  }

 private:
  TieredProgram& find(std::span<const Bits> arguments);

  TieredProgram general_;
  std::vector<std::size_t> strides_;
  std::mutex mutex_;
  /// By a character for each of the strides: itself, or 0 if it stays an argument.
  std::map<std::string, TieredProgram> copies_;
};

}  // namespace frit::cpu
