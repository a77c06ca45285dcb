#include "frit/evaluation.hpp"
#include "internal/support.hpp"

namespace frit {

std::string info() { return internal::describe_engine() + internal::describe_communication(); }

}  // namespace frit
