#include "internal/info.hpp"
#include "frit/evaluation.hpp"

namespace frit {

std::string info() { return internal::describe_engine() + internal::describe_communication(); }

}  // namespace frit
