// Holds the ops to the error bounds of the op table. docs/accuracy.md describes the method.

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <span>
#include <stdexcept>

#include "accuracy/measure.hpp"
#include "accuracy/report.hpp"

namespace frit::accuracy {
namespace {

constexpr std::string_view kUsage = R"(usage: accuracy [--quick] [--document FILE] [OP...]

Measures the named ops, or all that do not round correctly, and exits with 1 past a bound.
  --quick          takes a sample that needs about a second for each op
  --document FILE  rewrites the tables in FILE, after a run that is neither quick nor of named ops
)";

// An odd stride, so that the runs fall on different digits in each binade.
constexpr Effort kQuick{.samples = 1 << 18, .sweep_stride = 61};

struct Request {
  std::vector<const ElementwiseOp*> ops;
  bool quick = false;
  std::string document;
};

const ElementwiseOp* op_named(std::string_view name) {
  std::string names;
  for (const ElementwiseOp* op : inexact_ops()) {
    if (op->name() == name) return op;
    names += fmt::format(" {}", op->name());
  }
  throw std::invalid_argument(
      fmt::format("{} is not an option, nor one of the inexact ops:{}\n\n{}", name, names, kUsage));
}

Request parse(std::span<char*> arguments) {
  Request request;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string_view argument = arguments[i];
    if (argument == "--quick") {
      request.quick = true;
    } else if (argument == "--document" && i + 1 < arguments.size()) {
      request.document = arguments[++i];
    } else {
      request.ops.push_back(op_named(argument));
    }
  }
  if (request.quick || !request.ops.empty()) request.document.clear();
  if (request.ops.empty()) request.ops = inexact_ops();
  return request;
}

int run(const Request& request) {
  std::vector<Finding> findings;
  for (const ElementwiseOp* op : request.ops) {
    for (const Finding& finding : measure(*op, request.quick ? kQuick : Effort{})) {
      fmt::print("{}\n", describe(finding));
      findings.push_back(finding);
    }
    std::fflush(stdout);
  }
  if (!request.document.empty()) write_tables(request.document, findings);
  const auto held = std::ranges::count_if(findings, &Finding::holds);
  fmt::print("{} of {} bounds hold.\n", held, findings.size());
  return held == std::ssize(findings) ? 0 : 1;
}

}  // namespace
}  // namespace frit::accuracy

int main(int count, char** arguments) {
  try {
    return frit::accuracy::run(frit::accuracy::parse(std::span(arguments, count).subspan(1)));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "accuracy: %s\n", error.what());
    return 2;
  }
}
