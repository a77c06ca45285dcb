#pragma once

#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "backends/cpu/tiered_program.hpp"

namespace frit::cpu {

/// A program, and copies specialised on small strides, which compile to shuffles and not gathers.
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
  /// Keyed by one character per stride: its value, or 0 if it stays an argument.
  std::map<std::string, TieredProgram> copies_;
};

}  // namespace frit::cpu
