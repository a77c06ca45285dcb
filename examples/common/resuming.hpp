#pragma once

// The options that make up a training run's recipe, which its checkpoint keeps.

#include <filesystem>
#include <span>
#include <stdexcept>
#include <string>

#include "command_line.hpp"
#include "frit/io.hpp"

namespace common {

struct Setting {
  const char *name, *help, *fallback;
};

inline void add_settings(cxxopts::Options& options, std::span<const Setting> recipe) {
  for (const Setting& each : recipe)
    options.add_options("Recipe")(each.name, each.help, with_default(each.fallback));
}

/// Those on the command line, or with `--resume`, the run's own.
inline frit::Metadata settings_for(const cxxopts::ParseResult& given,
                                   std::span<const Setting> recipe,
                                   const std::filesystem::path& checkpoint) {
  const bool resumes = given["resume"].as<bool>();
  if (std::filesystem::exists(checkpoint) != resumes) {
    throw std::runtime_error("'" + checkpoint.string() +
                             (resumes
                                  ? "' is not there to resume from."
                                  : "' is there already. Add --resume, or choose another --out."));
  }
  const frit::Metadata saved = resumes ? frit::load_metadata(checkpoint) : frit::Metadata();
  frit::Metadata settings;
  for (const Setting& each : recipe) {
    const auto value = given[each.name].as<std::string>();
    const std::string& kept = settings[each.name] = saved.text(each.name, value);
    if (given.count(each.name) > 0 && kept != value) {
      throw std::runtime_error(std::string("the run has --") + each.name + " " + kept +
                               ", which cannot change on --resume.");
    }
  }
  return settings;
}

}  // namespace common
