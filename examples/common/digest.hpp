#pragma once

// Hashes, in lower-case hexadecimal.

#include <filesystem>
#include <string>
#include <string_view>

namespace common {

/// That of `bytes` followed by the content of `file`, if one is given. `algorithm` is OpenSSL's
/// name for it, such as "SHA256".
std::string digest(const char* algorithm, std::string_view bytes,
                   const std::filesystem::path& file = {});

}  // namespace common
