#pragma once

#include <concepts>
#include <utility>

namespace frit {

template <typename Signature>
class FunctionRef;

/// Calls a function object that outlives it. Unlike `std::function`, it never allocates.
template <typename Result, typename... Arguments>
class FunctionRef<Result(Arguments...)> {
 public:
  template <std::invocable<Arguments...> Function>
  FunctionRef(const Function& function)
      : function_(&function), call_([](const void* own, Arguments... arguments) -> Result {
          return (*static_cast<const Function*>(own))(std::forward<Arguments>(arguments)...);
        }) {}

  Result operator()(Arguments... arguments) const {
    return call_(function_, std::forward<Arguments>(arguments)...);
  }

 private:
  const void* function_;
  Result (*call_)(const void*, Arguments...);
};

}  // namespace frit
