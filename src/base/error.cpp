#include "base/error.hpp"

#include "frit/detail/checked_index.hpp"

namespace frit {

void internal_error(std::string_view what, std::source_location where) {
  fail<Error>("internal error in {}: {}. This is a fault in frit; please report it.",
              where.function_name(), what);
}

std::size_t detail::checked_index(std::string_view op, std::size_t index, std::size_t size) {
  if (index >= size) fail<IndexError>("{}: index {} is out of range for size {}.", op, index, size);
  return index;
}

}  // namespace frit
