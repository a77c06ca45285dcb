#pragma once

// What the examples' command lines share.

#include <charconv>
#include <cstdlib>
#include <cxxopts.hpp>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <string>

#include "frit/device.hpp"

/// Adds `--help` and `--device`, and parses. With `--help` it prints that and ends the program.
inline cxxopts::ParseResult parse_command_line(cxxopts::Options& options, int count, char** words) {
  options.set_width(100).add_options()                                    //
      ("device", "Where to compute: cpu, cuda, cuda:1, opencl or metal",  //
       cxxopts::value<std::string>())                                     //
      ("h,help", "Show this help");
  cxxopts::ParseResult given = options.parse(count, words);
  if (given.count("help") > 0) {
    std::cout << options.help();
    std::exit(EXIT_SUCCESS);
  }
  if (!given.unmatched().empty()) {
    throw std::invalid_argument("'" + given.unmatched()[0] +
                                "' is one argument too many. Put text with spaces in quotes.");
  }
  if (given.count("device") > 0) frit::set_default_device(given["device"].as<std::string>());
  return given;
}

/// An option whose default is `fallback`.
inline auto with_default(const char* fallback) {
  return cxxopts::value<std::string>()->default_value(fallback);
}

/// A number from the command line that must lie from `least` to `most`.
template <typename T>
T in_range(const std::string& name, const std::string& text, T least, T most) {
  // cxxopts would read the start of "0.5x" or "1,5" as a number.
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() ||
      !(value >= least && value <= most)) {
    std::ostringstream message;
    message << "--" << name << " must be " << (std::is_integral_v<T> ? "an integer" : "a number")
            << " from " << least << " to " << most << ", not '" << text << "'.";
    throw std::invalid_argument(message.str());
  }
  return value;
}

template <typename T>
T in_range(const cxxopts::ParseResult& given, const std::string& name, T least, T most) {
  return in_range(name, given[name].as<std::string>(), least, most);
}

/// Runs a program, and reports an error after its name.
inline int run_program(const char* name, void (*program)(int, char**), int count,
                       char** words) try {
  program(count, words);
  return EXIT_SUCCESS;
} catch (const cxxopts::exceptions::exception& error) {
  std::cerr << name << ": " << error.what() << ". See --help.\n";
  return EXIT_FAILURE;
} catch (const std::exception& error) {
  std::cerr << name << ": " << error.what() << '\n';
  return EXIT_FAILURE;
}
