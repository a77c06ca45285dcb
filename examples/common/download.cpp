#include "download.hpp"

#include <curl/curl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <iostream>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <thread>

#include "digest.hpp"

namespace common {
namespace {

namespace fs = std::filesystem;

std::string lower_case(std::string text) {
  for (char& each : text) each = static_cast<char>(std::tolower(static_cast<unsigned char>(each)));
  return text;
}

std::int64_t size_of(const fs::path& file) {
  return fs::exists(file) ? static_cast<std::int64_t>(fs::file_size(file)) : 0;
}

/// A line on standard error: redrawn on a terminal, and growing by tenths in a log.
class Progress {
 public:
  explicit Progress(const std::string& label) : title_("downloading " + label) {}
  Progress(const Progress&) = delete;
  ~Progress() {
    if (percent_ >= 0) std::cerr << '\n';
  }

  void show(std::int64_t done, std::int64_t total) {
    constexpr std::int64_t kMegabyte = 1'000'000;
    const std::int64_t percent = total > 10 * kMegabyte ? 100 * done / total : 0;
    if (percent_ < 0) std::cerr << title_;
    if (percent > 0 && percent > percent_ && isatty(STDERR_FILENO) != 0)
      std::cerr << '\r' << title_ << ' ' << percent << "% of " << total / kMegabyte << " MB";
    else if (percent / 10 > percent_ / 10)
      std::cerr << ' ' << percent << '%';
    percent_ = percent;
  }

 private:
  std::string title_;
  std::int64_t percent_ = -1;
};

/// One request, for what the partial file lacks.
class Transfer {
 public:
  Transfer(const Download& request, const fs::path& partial)
      : partial_(partial), size_(size_of(partial)), progress_(request.label) {
    const auto set = [&](CURLoption option, auto value) {
      curl_easy_setopt(curl_.get(), option, value);
    };
    set(CURLOPT_URL, request.url.c_str());
    if (size_ > 0) set(CURLOPT_RANGE, (std::to_string(size_) + "-").c_str());
    if (!request.token.empty()) {
      // libcurl keeps credentials from any other host, port or protocol that it is redirected to.
      set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      set(CURLOPT_XOAUTH2_BEARER, request.token.c_str());
    }
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_MAXREDIRS, 10L);
    set(CURLOPT_FAILONERROR, 1L);
    set(CURLOPT_CONNECTTIMEOUT, 30L);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, 300L);
    set(CURLOPT_ERRORBUFFER, error_.data());
    set(CURLOPT_HEADERFUNCTION, &deliver<&Transfer::take_header>);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, &deliver<&Transfer::take_body>);
    set(CURLOPT_WRITEDATA, this);
  }

  /// Returns what went wrong, if anything. A file that cannot be written is an exception.
  std::string run() {
    const CURLcode result = curl_easy_perform(curl_.get());
    if (file_ && (std::fflush(file_.get()) != 0 || fsync(fileno(file_.get())) != 0))
      write_error_ = errno;
    if (write_error_ != 0) {
      throw std::runtime_error("'" + partial_.string() +
                               "' cannot be written: " + std::strerror(write_error_) + ".");
    }
    if (status() >= 400) return "the server answers with status " + std::to_string(status());
    if (is_web_page()) return "the server sends a web page in its place";
    if (result != CURLE_OK) return error_[0] != '\0' ? error_.data() : curl_easy_strerror(result);
    return file_ ? "" : "the server sends nothing";
  }

  bool has_written() const { return file_ != nullptr; }
  long status() const { return info<long>(CURLINFO_RESPONSE_CODE); }
  std::chrono::seconds retry_after() const {
    return std::chrono::seconds(std::min<curl_off_t>(info<curl_off_t>(CURLINFO_RETRY_AFTER), 60));
  }

  /// In lower case, or empty.
  std::string header(const std::string& name) const {
    const auto found = headers_.find(name);
    return found == headers_.end() ? "" : found->second;
  }

  /// The Hub's tag for a file is its SHA-256 if it is large, and else git's SHA-1. Other tags give
  /// nothing. The store that the Hub redirects to has tags of its own, so the Hub's comes first.
  std::string hash() const {
    std::string tag = header(headers_.contains("x-linked-etag") ? "x-linked-etag" : "etag");
    if (tag.starts_with("w/")) tag.erase(0, 2);
    std::erase(tag, '"');
    const bool is_hex = tag.find_first_not_of("0123456789abcdef") == std::string::npos;
    return is_hex && (tag.size() == 40 || tag.size() == 64) ? tag : "";
  }

 private:
  template <bool (Transfer::*take)(std::string_view)>
  static std::size_t deliver(char* bytes, std::size_t /*one*/, std::size_t count, void* self) {
    return (static_cast<Transfer*>(self)->*take)({bytes, count}) ? count : 0;
  }

  template <typename Value>
  Value info(CURLINFO name) const {
    Value value{};
    curl_easy_getinfo(curl_.get(), name, &value);
    return value;
  }

  bool is_web_page() const { return header("content-type").starts_with("text/html"); }

  /// The Hub's own headers are kept across redirects.
  bool take_header(std::string_view given) {
    const std::string line = lower_case(std::string(given));
    if (line.starts_with("http/"))
      std::erase_if(headers_, [](const auto& entry) { return !entry.first.starts_with("x-"); });
    const std::size_t colon = line.find(':'), first = line.find_first_not_of(" \t", colon + 1),
                      last = line.find_last_not_of(" \t\r\n");
    if (colon != std::string::npos && first <= last)
      headers_.try_emplace(line.substr(0, colon), line.substr(first, last + 1 - first));
    return true;
  }

  bool take_body(std::string_view bytes) {
    if (!file_) {
      if (is_web_page()) return false;
      if (status() != 206) size_ = 0;  // The server starts from the beginning.
      total_ = size_ + info<curl_off_t>(CURLINFO_CONTENT_LENGTH_DOWNLOAD_T);
      file_.reset(std::fopen(partial_.c_str(), size_ > 0 ? "ab" : "wb"));
    }
    if (!file_ || std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) {
      write_error_ = errno;
      return false;
    }
    progress_.show(size_ += std::ssize(bytes), total_);
    return true;
  }

  std::unique_ptr<CURL, void (*)(CURL*)> curl_{curl_easy_init(), curl_easy_cleanup};
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  std::array<char, CURL_ERROR_SIZE> error_{};
  std::map<std::string, std::string> headers_;
  fs::path partial_;
  std::int64_t size_, total_ = 0;
  int write_error_ = 0;
  Progress progress_;
};

/// What is wrong with a file that has arrived to its end, if anything.
std::string check(const fs::path& file, const std::string& extension, const Transfer& transfer) {
  const std::string size = std::to_string(size_of(file)), hash = transfer.hash();
  std::string promised = transfer.header("x-linked-size");
  if (const std::string range = transfer.header("content-range"); promised.empty())
    promised = range.substr(range.find('/') + 1);
  if (!promised.empty() && promised != "*" && promised != size)
    return "it arrives with " + size + " bytes in place of " + promised;
  if (!looks_like(file, extension)) return "what arrives is not a " + extension + " file";
  if (hash.empty()) return transfer.status() == 206 ? "its parts cannot be checked" : "";
  const std::string found =
      hash.size() == 64 ? digest("SHA256", "", file) : digest("SHA1", "blob " + size + '\0', file);
  return found == hash ? "" : "it arrives with the hash " + found + " in place of " + hash;
}

bool is_final(long status) {
  return status / 100 == 4 && status != 408 && status != 416 && status != 429;
}

}  // namespace

DownloadResult download(const Download& request) {
  constexpr int kMostFailures = 5, kMostWrongFiles = 2;
  const fs::path partial = request.target.string() + ".part";
  std::int64_t furthest = size_of(partial);
  DownloadResult result;
  for (int failures = 0, wrong_files = 0;;) {
    std::chrono::milliseconds pause{};
    {
      Transfer transfer(request, partial);
      std::string cause = transfer.run();
      const bool has_ended = cause.empty();
      if (has_ended) cause = check(partial, request.target.extension(), transfer);
      result = {cause, transfer.status(), transfer.header("x-error-code"),
                transfer.header("x-repo-commit")};
      if (cause.empty()) break;
      // Without a hash, nothing would show that two parts come from different versions.
      const bool is_unchecked = transfer.has_written() && transfer.hash().empty();
      if (has_ended || is_unchecked || result.status == 416) fs::remove(partial);
      wrong_files += has_ended ? 1 : 0;
      failures = size_of(partial) > furthest ? 0 : failures + 1;
      furthest = has_ended ? 0 : std::max(furthest, size_of(partial));
      pause = transfer.retry_after();
    }
    if (is_final(result.status) || failures == kMostFailures || wrong_files == kMostWrongFiles)
      return result;
    std::cerr << request.label << ": " << result.failure << "; trying again\n";
    std::this_thread::sleep_for(std::max(pause, std::chrono::milliseconds(100 << failures)));
  }
  fs::rename(partial, request.target);
  return result;
}

bool looks_like(const fs::path& file, const std::string& extension) {
  std::ifstream stream(file, std::ios::binary);
  std::string start(4096, 0);
  stream.read(start.data(), std::ssize(start));
  start.resize(static_cast<std::size_t>(stream.gcount()));
  if (extension == ".gguf") return start.starts_with("GGUF");
  // The header's length takes eight bytes, of which the last is zero.
  if (extension == ".safetensors") return start.size() > 8 && start[7] == 0 && start[8] == '{';
  start.erase(0, start.find_first_not_of(" \t\r\n\xef\xbb\xbf"));
  if (extension != ".json") {
    start = lower_case(start);
    return !start.empty() && !start.starts_with("<!doctype") && !start.starts_with("<html");
  }
  if (!stream.eof()) return start.starts_with('{');
  const nlohmann::json json = nlohmann::json::parse(start, nullptr, /*allow_exceptions=*/false);
  return json.is_object() && !json.contains("error");
}

}  // namespace common
