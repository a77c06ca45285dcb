#pragma once

// How a binding to another language takes part in evaluations.

#include <functional>
#include <string>
#include <vector>

#pragma GCC visibility push(default)
namespace frit::internal {

struct EvaluationHooks {
  /// Runs an evaluation that the laziness limit has started in the middle of an operation.
  void (*around_unasked)(const std::function<void()>& evaluate) = nullptr;
  /// Is called between steps, with no lock held. It stops the evaluation by throwing.
  void (*between_steps)() = nullptr;
};

/// To be set before any evaluation.
EvaluationHooks& evaluation_hooks();

/// Says where the language keeps its packages, among which may be a GPU's libraries. It comes
/// before any device is asked for.
void set_package_folders(std::vector<std::string> folders);

/// Call it on the main thread. When that ends the process, all others stop between two steps.
void stop_other_threads_at_exit();

}  // namespace frit::internal
#pragma GCC visibility pop
