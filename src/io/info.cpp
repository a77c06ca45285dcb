#include "frit/detail/support.hpp"
#include "frit/evaluation.hpp"

namespace frit {

std::string info() { return detail::describe_engine() + detail::describe_communication(); }

}  // namespace frit
