#pragma once

// One file over HTTP, from a server that answers as the Hugging Face Hub does.

#include <filesystem>
#include <string>

namespace common {

struct Download {
  std::string url;
  /// Sent only to the URL's own host, and only if it is not empty.
  std::string token;
  /// What the report of progress calls the file.
  std::string label;
  std::filesystem::path target;
};

struct DownloadResult {
  /// What went wrong, or empty.
  std::string failure;
  /// The HTTP status, or 0 if there was none.
  long status = 0;
  /// The Hub's own name for the error, in lower case, such as "gatedrepo".
  std::string code;
  /// The version of the model that answered, if the server says.
  std::string commit;
};

/// The target appears whole and checked, or not at all. Passing faults are retried, and what has
/// arrived is kept for the next try or the next run. The caller must keep other writers away.
DownloadResult download(const Download& request);

/// Whether the file starts as one with that extension should. An error page does not.
bool looks_like(const std::filesystem::path& file, const std::string& extension);

}  // namespace common
