#pragma once

// An error is thrown with its cause alone. On its way out, each level says where it was.

#include <string>
#include <string_view>

#include "base/error.hpp"

namespace frit::io {

/// A name or a path, made fit for a message.
inline std::string in_quotes(std::string_view text) {
  constexpr std::size_t kLongest = 4096;
  std::string shown = "'";
  for (const char each : text.substr(0, kLongest)) {
    const auto code = static_cast<unsigned char>(each);
    shown += code == 0 ? "\\0" : code < ' ' ? fmt::format("\\x{:02x}", code) : std::string(1, each);
  }
  return shown + (text.size() > kLongest ? "...'" : "'");
}

/// Gives `work()`, or its error with "what 'name': " in front.
auto within(std::string_view what, std::string_view name, const auto& work) {
  const auto message = [&](const Error& cause) {
    return fmt::format("{} {}: {}", what, in_quotes(name), cause.what());
  };
  try {
    return work();
  } catch (const ValueError& cause) {
    fail<ValueError>("{}", message(cause));
  } catch (const TypeError& cause) {
    fail<TypeError>("{}", message(cause));
  } catch (const OSError& cause) {
    fail<OSError>("{}", message(cause));
  } catch (const MemoryError& cause) {
    fail<MemoryError>("{}", message(cause));
  }
}

}  // namespace frit::io
