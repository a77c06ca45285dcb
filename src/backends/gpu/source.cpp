#include "backends/gpu/source.hpp"

#include <algorithm>
#include <set>

#include "backends/gpu/expressions.hpp"

namespace frit::gpu {
namespace {

using ir::Id;
using ir::Op;

class Printer {
 public:
  Printer(const ir::Program& program, const Dialect& dialect, Workgroups workgroups)
      : program_(program), dialect_(dialect), workgroups_(workgroups), parameter_of_(program) {}

  Source run() && {
    for (Id id = 0; id < program_.size(); ++id) print(id);
    std::string text(dialect_.prelude);
    for (const std::string& definition : definitions_) text += definition;
    for (const DType type : table_types_) text += tables_definition(dialect_, program_, type);
    std::vector<Declaration> declarations;
    for (const Parameter& each : parameters_)
      declarations.push_back(
          {each, parameter_type(dialect_, each), parameter_name(declarations.size())});
    text +=
        (workgroups_.batch > 1 ? dialect_.batch_head : dialect_.head)(declarations, workgroups_);
    return {text + shared_ + statements_ + "}\n", std::move(parameters_), workgroups_};
  }

 private:
  template <typename... Arguments>
  void line(fmt::format_string<Arguments...> text, Arguments&&... arguments) {
    statements_.append(2 * depth_, ' ');
    statements_ += fmt::format(text, std::forward<Arguments>(arguments)...) + '\n';
  }

  void define(Id id, const std::string& value) {
    line("const {} {} = {};", value_type(dialect_, program_[id].type), variable(id), value);
  }

  static std::string parameter_name(std::size_t number) { return fmt::format("p{}", number); }

  void add_parameter(Id id) {
    const Parameter wanted{program_[id].immediate, program_[id].type,
                           program_[id].op == Op::kBuffer};
    const auto found = std::ranges::find_if(parameters_, [&](const Parameter& each) {
      return each.argument == wanted.argument && each.type == wanted.type;
    });
    parameter_of_[id] = static_cast<std::size_t>(found - parameters_.begin());
    if (found == parameters_.end()) parameters_.push_back(wanted);
  }

  /// An array is a struct, so that it can be aligned, and be moved by one assignment.
  std::string array_type(Id array) {
    const DType type = program_[array].type;
    const std::size_t count = program_[array].immediate;
    const std::size_t bytes = count * size_of(type);
    std::string name = fmt::format("{}x{}", type, count);
    definitions_.insert(fmt::format(
        "typedef struct __attribute__((aligned({}))) {{ {} at[{}]; }} {};\n",
        std::min(bytes & (0 - bytes), ir::kWideBytes), element_type(dialect_, type), count, name));
    return name;
  }

  /// The element that a load or a store means.
  std::string element(const ir::Instruction& access) {
    const Id memory = access.operands[0];
    const std::string position = variable(access.operands[1]);
    if (program_[memory].op != Op::kBuffer)
      return fmt::format("{}.at[{}]", variable(memory), position);
    parameters_[parameter_of_[memory]].is_written |= writes_memory(access.op);
    return fmt::format("{}[{}]", parameter_name(parameter_of_[memory]), position);
  }

  /// What goes before the type that a pointer for this access points to.
  std::string_view target_memory(const ir::Instruction& access) const {
    const bool is_shared = program_[access.operands[0]].op == Op::kSharedArray;
    return is_shared ? dialect_.shared_target : dialect_.device_memory;
  }

  std::string wide_elements(const ir::Instruction& access) {
    return fmt::format("*({}{}{}*)&{}", target_memory(access),
                       writes_memory(access.op) ? "" : "const ", array_type(access.operands[2]),
                       element(access));
  }

  std::string atomic(const ir::Instruction& access) {
    const DType type = program_[access.operands[3]].type;
    return dialect_.atomic({static_cast<Op>(access.immediate), type, target_memory(access),
                            "&" + element(access), variable(access.operands[3])});
  }

  void print(Id id) {
    const ir::Instruction& instruction = program_[id];
    const auto& [op, type, varying, operands, immediate] = instruction;
    const auto cast = [&](std::string_view value) {
      return fmt::format("({}){}", value_type(dialect_, instruction.type), value);
    };
    const std::string a = variable(operands[0]);
    const std::string c = variable(operands[2]);
    switch (op) {
      case Op::kBuffer: return add_parameter(id);
      case Op::kArgument:
        add_parameter(id);
        return define(id, as_value(type, parameter_name(parameter_of_[id])));
      case Op::kPrivateArray: return line("{} {};", array_type(id), variable(id));
      case Op::kSharedArray:  // OpenCL wants these in the function's outermost block.
        shared_ +=
            fmt::format("  {}{} {};\n", dialect_.shared_memory, array_type(id), variable(id));
        return;
      case Op::kLoad: return define(id, as_value(type, element(instruction)));
      case Op::kStore: return line("{} = {};", element(instruction), c);
      case Op::kLoadIf:
        return define(id, fmt::format("{} ? {} : 0", c, as_value(type, element(instruction))));
      case Op::kStoreIf:
        return line("if ({}) {} = {};", c, element(instruction), variable(operands[3]));
      case Op::kAtomic: return line("if ({}) {}", c, atomic(instruction));
      case Op::kLoadWide: return line("{} = {};", c, wide_elements(instruction));
      case Op::kStoreWide: return line("{} = {};", wide_elements(instruction), c);
      case Op::kVariable: return line("{} {} = {};", value_type(dialect_, type), variable(id), a);
      case Op::kRead: return define(id, a);
      case Op::kWrite: return line("{} = {};", a, variable(operands[1]));
      case Op::kThread: return define(id, cast(dialect_.thread_index));
      case Op::kGroup:
        return define(id, cast(workgroups_.batch > 1 ? kGroupInLaunch : dialect_.group_index));
      case Op::kBarrier: return line("{};", dialect_.barrier);
      case Op::kExchange:
        return define(id, cast(fmt::format(fmt::runtime(dialect_.exchange), a, immediate)));
      case Op::kShuffle:
        return define(id,
                      cast(fmt::format(fmt::runtime(dialect_.shuffle), a, variable(operands[1]))));
      case Op::kDotBytes:
        return define(id,
                      fmt::format(fmt::runtime(dialect_.dot_bytes), a, variable(operands[1]), c));
      case Op::kLookup: table_types_.insert(type); break;
      default: break;
    }
    if (traits(op).stage != ir::Stage::kBoth) return print_control(id);
    define(id, expression(dialect_, program_, id));
  }

  void print_control(Id id) {
    const auto& [op, type, varying, operands, immediate] = program_[id];
    switch (op) {
      case Op::kIf: line("if ({}) {{", variable(operands[0])); break;
      case Op::kLoop: line("for (;;) {{"); break;
      case Op::kRepeat:
        line("#pragma unroll");
        line("for ({0} {1} = 0; {1} < {2}; ++{1}) {{", value_type(dialect_, type), variable(id),
             immediate);
        break;
      case Op::kBreakIf: return line("if ({}) break;", variable(operands[0]));
      case Op::kEnd: --depth_; return line("}}");
      default: internal_error("threads do not have this instruction");
    }
    ++depth_;
  }

  const ir::Program& program_;
  const Dialect& dialect_;
  Workgroups workgroups_;
  std::vector<Parameter> parameters_;
  ir::PerInstruction<std::size_t> parameter_of_;
  std::set<std::string> definitions_;
  std::set<DType> table_types_;
  std::string shared_, statements_;
  std::size_t depth_ = 1;
};

}  // namespace

std::string parameter_type(const Dialect& dialect, const Parameter& parameter) {
  const std::string_view element = element_type(dialect, parameter.type);
  if (!parameter.is_buffer) return std::string(element);
  return fmt::format("{}{}{}*", dialect.device_memory, parameter.is_written ? "" : "const ",
                     element);
}

Source print_source(const ir::Program& program, const Dialect& dialect, Workgroups workgroups) {
  return Printer(program, dialect, workgroups).run();
}

}  // namespace frit::gpu
