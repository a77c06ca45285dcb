#pragma once

// A threaded program as source text. CUDA, OpenCL C and Metal share nearly all of C, so there is
// one printer, and a dialect is little more than a list of spellings.

#include <string>
#include <string_view>
#include <vector>

#include "ir/core/threads.hpp"

namespace frit::gpu {

/// The name of every kernel's function.
inline constexpr const char* kEntryName = "frit_kernel";
/// In a batch, the variable that stands for a workgroup's index.
inline constexpr const char* kGroupInLaunch = "group";

struct Parameter {
  /// Its number among the launch's arguments.
  std::size_t argument;
  /// Of the value, or of a buffer's elements. A bool takes a byte.
  DType type;
  bool is_buffer = false;
  bool is_written = false;
};

/// How a kernel is launched.
struct Workgroups {
  /// The threads of each.
  int size = ir::kGroupSize;
  /// If it is not 0, the compiler is to leave room for so many on each core, and for no more. It
  /// then spends registers on loads that are under way.
  int resident = 0;
  /// If it is above 1, the kernel does the work of so many launches. It then takes a value for each
  /// parameter of each, and after each launch's values the count of workgroups up to its last.
  int batch = 1;
};

struct Source {
  std::string text;
  std::vector<Parameter> parameters;
  Workgroups workgroups{};
  /// Whether a user wrote it.
  bool is_native = false;
  /// Only for CUDA: whether it uses instructions that later architectures lack, and the workgroup
  /// memory that it needs besides what it declares.
  bool is_for_one_architecture = false;
  int extra_shared_bytes = 0;
};

/// A parameter as the kernel's statements use it: `type name`.
struct Declaration {
  Parameter parameter;
  std::string type;
  std::string name;
};

/// `Op::kAtomic` on the element that `pointer` points to, which lies in `memory`.
struct Atomic {
  ir::Op combine;
  DType type;
  std::string_view memory;
  std::string pointer, value;
};

struct Dialect {
  /// What comes before every kernel. It defines `from_float16` and `to_float16`.
  std::string_view prelude;
  /// The name of an IR dtype other than bool.
  std::string_view (*type_name)(DType type);
  /// The kernel's text up to its first statement.
  std::string (*head)(const std::vector<Declaration>& declarations, Workgroups workgroups);
  /// The same for a batch of launches, or null. It finds a workgroup's launch, and defines the
  /// parameters and `kGroupInLaunch` for that.
  std::string (*batch_head)(const std::vector<Declaration>& declarations,
                            Workgroups workgroups) = nullptr;
  /// A statement. Throws `TypeError` for a dtype that the language has no atomics for.
  std::string (*atomic)(const Atomic& atomic);

  // What goes before a type that lies in the device's memory, a workgroup's, or a constant table.
  std::string_view device_memory, shared_memory, constant_memory;
  /// And before one that a pointer into workgroup memory points to.
  std::string_view shared_target = shared_memory;

  // Expressions, and formats for them.
  std::string_view thread_index, group_index, barrier;
  /// Takes a type and a value.
  std::string_view bitcast;
  /// These take a value, and a mask or a thread's number. Both are empty if the language has no
  /// shuffles.
  std::string_view exchange{}, shuffle{};
  /// Takes any number, and gives an unsigned zero that the compiler cannot fold. It hides integer
  /// negation from compilers that miscompile it, and is empty for the others.
  std::string_view hidden_zero{};
  /// Takes a float32. Empty if the device has nothing quicker than integer arithmetic.
  std::string_view round_to_bfloat16{};
  /// For `Op::kDotBytes`, or empty.
  std::string_view dot_bytes{};
  /// The type of a value that is true or false, and so 1 or 0.
  std::string_view truth_type = "bool";

  /// The room that a buffer takes among the parameters.
  std::int64_t bytes_per_buffer = 8;
};

/// The names that OpenCL C gave the types, and that Metal took over.
std::string_view short_type_name(DType type);

/// The type of a parameter as the kernel's statements use it.
std::string parameter_type(const Dialect& dialect, const Parameter& parameter);

Source print_source(const ir::Program& program, const Dialect& dialect, Workgroups workgroups = {});

}  // namespace frit::gpu
