#include "hub.hpp"

#include <curl/curl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <memory>
#include <set>
#include <stdexcept>

namespace common {
namespace {

namespace fs = std::filesystem;

std::string setting(const char* name, const std::string& fallback) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : fallback;
}

/// "name" or "owner/name".
bool is_model_name(const std::string& text) {
  const auto is_plain = [](unsigned char each) {
    return std::isalnum(each) != 0 ||
           std::string_view("-_./").find(static_cast<char>(each)) != std::string_view::npos;
  };
  return !text.empty() && std::isalnum(static_cast<unsigned char>(text[0])) != 0 &&
         text.back() != '/' && std::ranges::all_of(text, is_plain) &&
         std::ranges::count(text, '/') <= 1 && text.find("..") == std::string::npos;
}

std::size_t write_to(char* bytes, std::size_t /*one*/, std::size_t count, void* stream) {
  const auto length = static_cast<std::streamsize>(count);
  return static_cast<std::ofstream*>(stream)->write(bytes, length) ? count : 0;
}

int show_progress(void* shown, curl_off_t total, curl_off_t done, curl_off_t, curl_off_t) {
  constexpr curl_off_t kLarge = 10'000'000;
  for (int& tenths = *static_cast<int*>(shown); total > kLarge && tenths < 10 * done / total;)
    std::cerr << ' ' << 10 * ++tenths << '%' << std::flush;
  return 0;
}

/// Returns what went wrong, if anything.
std::string transfer(const std::string& url, const fs::path& target) {
  std::ofstream stream(target, std::ios::binary);
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), curl_easy_cleanup);
  std::array<char, CURL_ERROR_SIZE> error{};
  int tenths = 0;
  const auto set = [&](CURLoption option, auto value) {
    curl_easy_setopt(curl.get(), option, value);
  };
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_MAXREDIRS, 10L);
  set(CURLOPT_FAILONERROR, 1L);
  set(CURLOPT_CONNECTTIMEOUT, 30L);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, 300L);
  set(CURLOPT_ERRORBUFFER, error.data());
  set(CURLOPT_WRITEFUNCTION, write_to);
  set(CURLOPT_WRITEDATA, &stream);
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_XFERINFOFUNCTION, show_progress);
  set(CURLOPT_XFERINFODATA, &tenths);
  const CURLcode result = stream ? curl_easy_perform(curl.get()) : CURLE_WRITE_ERROR;
  stream.close();
  if (!stream) return "'" + target.string() + "' cannot be written";
  if (result == CURLE_OK) return "";
  return error[0] != '\0' ? error.data() : curl_easy_strerror(result);
}

/// The target appears whole or not at all.
void download(const std::string& model, const std::string& file, const fs::path& target) {
  std::string problem = "HF_HUB_OFFLINE is set";
  const std::set<std::string> yes{"1", "on", "ON", "true", "True", "TRUE", "yes", "YES"};
  if (!yes.contains(setting("HF_HUB_OFFLINE", "0"))) {
    const std::string hub = setting("HF_ENDPOINT", "https://huggingface.co");
    const fs::path partial = target.string() + ".part" + std::to_string(getpid());
    fs::create_directories(target.parent_path());
    std::cerr << "downloading " << file << " of " << model << std::flush;
    problem = transfer(hub + "/" + model + "/resolve/main/" + file, partial);
    std::cerr << '\n';
    if (problem.empty()) return fs::rename(partial, target);
    fs::remove(partial);
  }
  throw std::runtime_error("'" + model + "' is no folder, and its " + file +
                           " cannot be downloaded: " + problem + ".");
}

}  // namespace

fs::path find_file(const std::string& model, const std::string& file) {
  if (fs::is_directory(model)) {
    if (fs::exists(fs::path(model) / file)) return fs::path(model) / file;
    throw std::runtime_error("the folder '" + model + "' has no " + file + ".");
  }
  if (!is_model_name(model))
    throw std::runtime_error("'" + model + "' is neither a folder nor a model's name.");
  const fs::path caches = setting("XDG_CACHE_HOME", setting("HOME", ".") + "/.cache");
  const fs::path home = setting("HF_HOME", caches / "huggingface");
  std::string folder = "models--" + model;
  if (const std::size_t slash = folder.find('/'); slash != std::string::npos)
    folder.replace(slash, 1, "--");
  const fs::path theirs = fs::path(setting("HF_HUB_CACHE", home / "hub")) / folder;
  std::string commit;
  if (std::ifstream(theirs / "refs" / "main") >> commit &&
      fs::exists(theirs / "snapshots" / commit / file))
    return theirs / "snapshots" / commit / file;
  fs::path ours = home / "frit-examples" / folder / file;
  if (!fs::exists(ours)) download(model, file, ours);
  return ours;
}

}  // namespace common
