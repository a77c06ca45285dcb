#pragma once

// Errors for frit's own parts that are written on the public API. None of this is for users.

#include <cstddef>
#include <string>
#include <string_view>
#include <type_traits>

#include "frit/dtype.hpp"
#include "frit/error.hpp"
#include "frit/scalar.hpp"

namespace frit::detail {

/// Texts, numbers, dtypes, shapes and devices, one after the other.
template <typename... Pieces>
std::string joined(const Pieces&... pieces) {
  std::string text;
  const auto append = [&]<typename Piece>(const Piece& piece) {
    if constexpr (std::is_convertible_v<const Piece&, std::string_view> ||
                  std::is_same_v<Piece, char>) {
      text += piece;
    } else if constexpr (std::is_same_v<Piece, DType>) {
      text += name_of(piece);
    } else {
      text += to_string(piece);
    }
  };
  (append(pieces), ...);
  return text;
}

/// Throws "op: " and then the pieces.
template <typename Kind, typename... Pieces>
[[noreturn, gnu::cold]] void fail(std::string_view op, const Pieces&... pieces) {
  throw Kind(joined(op, ": ", pieces...));
}

/// `list[i]`, or an `IndexError` past its end.
template <typename List>
auto& item_at(std::string_view op, List& list, std::size_t i) {
  if (i >= list.size())
    fail<IndexError>(op, "index ", i, " is out of range for size ", list.size(), ".");
  return list[i];
}

}  // namespace frit::detail
