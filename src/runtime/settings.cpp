#include "runtime/settings.hpp"

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <string_view>
#include <utility>

#include "base/error.hpp"
#include "platform/process.hpp"
#include "runtime/thread_pool.hpp"

namespace frit::runtime {
namespace {

template <typename T>
void read_choice(const char* name, std::initializer_list<std::pair<std::string_view, T>> choices,
                 T& setting) {
  const std::string_view given = platform::environment(name);
  if (given.empty()) return;
  std::string known;
  for (const auto& [text, value] : choices) {
    if (text == given) {
      setting = value;
      return;
    }
    known += fmt::format("{}{}", known.empty() ? "" : ", ", text);
  }
  fail<ValueError>("{} is \"{}\", which means nothing to frit. Use one of: {}.", name, given,
                   known);
}

void read_bytes(const char* name, std::int64_t& setting) {
  const std::string_view given = platform::environment(name);
  if (given.empty()) return;
  const auto [stop, error] = std::from_chars(given.data(), given.data() + given.size(), setting);
  if (error != std::errc() || stop != given.data() + given.size() || setting < 0) {
    fail<ValueError>("{} is \"{}\". Use a whole number of bytes, such as 1000000000.", name, given);
  }
}

std::string cache_directory() {
  if (const auto given = platform::environment("FRIT_CACHE_DIR"); !given.empty())
    return std::string(given);
  const std::string base = platform::user_cache_folder();
  return base.empty() ? "" : base + "/frit";
}

}  // namespace

Settings settings_from_environment() {
  Settings read;
  read_choice("FRIT_JIT", {{"auto", Jit::kAuto}, {"off", Jit::kOff}, {"always", Jit::kAlways}},
              read.jit);
  read_choice("FRIT_FUSE", {{"0", false}, {"1", true}}, read.fuse);
  read_choice("FRIT_LIBRARIES", {{"0", false}, {"1", true}}, read.libraries);
  read_choice("FRIT_CPU",
              {{"baseline", VectorUnit::kBaseline},
               {"avx2", VectorUnit::kAvx2},
               {"avx512", VectorUnit::kAvx512}},
              read.widest_unit);
  read_bytes("FRIT_MEMORY_LIMIT", read.memory_limit);
  read_choice("FRIT_TF32", {{"0", false}, {"1", true}}, read.tf32);
  if (const auto given = platform::environment("FRIT_DEVICE"); !given.empty()) read.device = given;
  const long threads = platform::environment_number("OMP_NUM_THREADS");
  read.threads = threads > 0 ? static_cast<int>(std::min<long>(threads, kMostThreads))
                             : std::min(platform::usable_cores(), kMostThreads);
  read.cache_directory = cache_directory();
  return read;
}

Settings& settings() {
  static auto* const instance = new Settings(settings_from_environment());
  return *instance;
}

}  // namespace frit::runtime
