#include "hub.hpp"

#include <sys/file.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iostream>
#include <memory>
#include <set>
#include <stdexcept>

#include "download.hpp"

namespace common {
namespace {

namespace fs = std::filesystem;

std::string setting(const char* name, const std::string& fallback) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : fallback;
}

bool is_offline() {
  const std::set<std::string> yes{"1", "on", "ON", "true", "True", "TRUE", "yes", "YES"};
  return yes.contains(setting("HF_HUB_OFFLINE", "0"));
}

fs::path hub_home() {
  const fs::path caches = setting("XDG_CACHE_HOME", setting("HOME", ".") + "/.cache");
  return setting("HF_HOME", caches / "huggingface");
}

/// `HF_TOKEN`, or else the one that `hf auth login` has stored.
std::string access_token() {
  std::string token;
  std::ifstream(setting("HF_TOKEN_PATH", hub_home() / "token")) >> token;
  token = setting("HF_TOKEN", token);
  std::erase_if(token, [](unsigned char each) { return each <= ' '; });
  return token;
}

/// Whether it can stand in a URL as it is, and stays within the folder that it is appended to.
bool is_plain_path(const std::string& text) {
  const auto is_plain = [](unsigned char each) {
    return std::isalnum(each) != 0 ||
           std::string_view("-_./").find(static_cast<char>(each)) != std::string_view::npos;
  };
  return !text.empty() && std::isalnum(static_cast<unsigned char>(text[0])) != 0 &&
         text.back() != '/' && std::ranges::all_of(text, is_plain) &&
         text.find("..") == std::string::npos;
}

/// Keeps other processes waiting until the result is destroyed, or this process ends.
auto lock(const fs::path& path, const std::string& label) {
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "a"), std::fclose);
  if (file && flock(fileno(file.get()), LOCK_EX | LOCK_NB) == 0) return file;
  if (file && errno == EWOULDBLOCK) {
    std::cerr << "waiting for another process that is downloading " << label << '\n';
    if (flock(fileno(file.get()), LOCK_EX) == 0) return file;
  }
  throw std::runtime_error("'" + path.string() + "' cannot be locked: " + std::strerror(errno) +
                           ". Set HF_HOME to another folder.");
}

/// A file of a model on the Hub, and its places in our cache and in that of the Hub's own clients.
class HubFile {
 public:
  HubFile(const std::string& model, const std::string& file) : model_(model), file_(file) {
    if (!is_plain_path(model) || std::ranges::count(model, '/') > 1)
      throw std::runtime_error("'" + model + "' is neither a folder nor a model's name.");
    if (!is_plain_path(file))
      throw std::runtime_error("'" + file + "' is not the name of a file of '" + model + "'.");
    std::string folder = "models--" + model;
    if (const std::size_t slash = folder.find('/'); slash != std::string::npos)
      folder.replace(slash, 1, "--");
    ours_ = hub_home() / "frit-examples" / folder;
    theirs_ = fs::path(setting("HF_HUB_CACHE", hub_home() / "hub")) / folder;
    for (const fs::path& path : {ours_ / kCommit, theirs_ / "refs" / "main"})
      if (commit_.empty()) std::ifstream(path) >> commit_;
  }

  std::optional<fs::path> cached() const {
    for (const fs::path& path : {theirs_ / "snapshots" / commit_ / file_, ours_ / file_})
      if (looks_like(path, path.extension())) return path;
    return std::nullopt;
  }

  bool is_known_absent() const {
    return fs::exists(ours_ / kAbsent / file_) || fs::exists(theirs_ / kAbsent / commit_ / file_);
  }

  /// Nothing if the file is optional and the model lacks it.
  std::optional<fs::path> fetch(bool is_optional) const {
    if (is_offline()) fail("HF_HUB_OFFLINE is set.");
    std::string hub = setting("HF_ENDPOINT", "https://huggingface.co");
    hub.erase(hub.find_last_not_of('/') + 1);
    const std::string revision = is_plain_path(commit_) ? commit_ : "main";
    const Download request{hub + "/" + model_ + "/resolve/" + revision + "/" + file_,
                           access_token(), file_ + " of " + model_, ours_ / file_};
    fs::create_directories(request.target.parent_path());
    const auto held = lock(request.target.string() + ".lock", request.label);
    if (std::optional<fs::path> meanwhile = cached()) return meanwhile;
    const DownloadResult result = download(request);
    if (result.failure.empty()) {
      if (const std::string& commit = commit_.empty() ? result.commit : commit_;
          is_plain_path(commit) && !fs::exists(ours_ / kCommit))
        std::ofstream(ours_ / kCommit) << commit;
      return request.target;
    }
    if (!is_optional || result.status != 404 || result.code == "reponotfound" ||
        result.code == "revisionnotfound")
      fail(result.failure + ". " + advice(result, !request.token.empty()));
    // A mirror answers alike for a model that is not there, which must not be remembered.
    if (result.code == "entrynotfound" || has_any_file()) {
      fs::create_directories((ours_ / kAbsent / file_).parent_path());
      std::ofstream(ours_ / kAbsent / file_).close();
    }
    return std::nullopt;
  }

 private:
  static constexpr const char* kAbsent = ".no_exist";
  /// Names the version of the first file, which all later ones must have too.
  static constexpr const char* kCommit = ".commit";

  bool has_any_file() const {
    const auto is_no_lock = [](const fs::path& path) { return path.extension() != ".lock"; };
    return !commit_.empty() || std::ranges::any_of(fs::directory_iterator(ours_), is_no_lock);
  }

  [[noreturn]] void fail(const std::string& why) const {
    throw std::runtime_error("'" + model_ + "' is no folder, and its " + file_ +
                             " cannot be downloaded: " + why);
  }

  std::string advice(const DownloadResult& failure, bool has_token) const {
    const std::string token =
        has_token ? "check that your token may read it." : "set HF_TOKEN to a token of yours.";
    if (failure.code == "gatedrepo")
      return "The model is gated: accept its terms on its page of the Hub, and " + token;
    if (failure.code == "revisionnotfound") {
      return "The version in the cache is gone from the Hub. To start afresh, delete '" +
             ours_.string() + "' and any '" + theirs_.string() + "'.";
    }
    if (failure.code == "entrynotfound") return "The model has no such file.";
    if (failure.status == 401 || failure.status == 403 || failure.status == 404)
      return "Check the name's spelling. If the model is private or gated, " + token;
    return "Try again later, or set HF_HUB_OFFLINE=1 to use only what is in the cache.";
  }

  std::string model_, file_, commit_;
  fs::path ours_, theirs_;
};

}  // namespace

fs::path find_file(const std::string& model, const std::string& file) {
  if (fs::is_directory(model)) {
    if (std::optional<fs::path> path = find_optional_file(model, file)) return *path;
    throw std::runtime_error("the folder '" + model + "' has no " + file + ".");
  }
  const HubFile remote(model, file);
  const std::optional<fs::path> path = remote.cached();
  return path ? *path : *remote.fetch(/*is_optional=*/false);
}

std::optional<fs::path> find_optional_file(const std::string& model, const std::string& file) {
  if (fs::is_directory(model)) {
    const fs::path path = fs::path(model) / file;
    return fs::exists(path) ? std::optional(path) : std::nullopt;
  }
  const HubFile remote(model, file);
  std::optional<fs::path> path = remote.cached();
  if (path || remote.is_known_absent() || is_offline()) return path;
  return remote.fetch(/*is_optional=*/true);
}

}  // namespace common
