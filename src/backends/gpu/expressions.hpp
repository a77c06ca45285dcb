#pragma once

// Arithmetic instructions as C expressions. They match interpreter/arithmetic.hpp, and use nothing
// that C leaves undefined, such as signed overflow.

#include <string>

#include "backends/gpu/source.hpp"

namespace frit::gpu {

/// The variable that holds an instruction's result.
std::string variable(ir::Id id);

/// The name of a type for a value, and for an element in memory, where a bool is a byte.
std::string_view value_type(const Dialect& dialect, DType type);
std::string_view element_type(const Dialect& dialect, DType type);

/// An element that was read from memory, as a value.
std::string as_value(DType type, const std::string& element);

/// Defines all the tables of a type as one array. Lookups with one index then share their address.
std::string tables_definition(const Dialect& dialect, const ir::Program& program, DType type);

/// For an instruction of `ir::Stage::kBoth` other than an argument.
std::string expression(const Dialect& dialect, const ir::Program& program, ir::Id id);

}  // namespace frit::gpu
