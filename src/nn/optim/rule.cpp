#include "nn/optim/rule.hpp"

#include <cmath>
#include <limits>

#include "nn/states.hpp"

namespace frit::optim {
namespace {

/// Calls `visit` with the name of each number among the options, and a pointer or a `Choice`.
void for_each_option(const nn::Arguments& options, const auto& visit) {
  for (const nn::Argument& option : options.all()) {
    const auto visit_member = [&]<typename Member>(const Member& member) {
      if constexpr (std::is_same_v<Member, nn::Numbers>) {
        for (const auto& part : member.parts)
          std::visit([&](auto* value) { visit(part.first, value); }, part.second);
      } else if constexpr (std::is_same_v<Member, Rate*>) {
        if (double* rate = std::get_if<double>(member)) visit(option.name, rate);
      } else if constexpr (std::is_invocable_v<decltype(visit), const char*, Member>) {
        visit(option.name, member);
      }
    };
    std::visit(visit_member, option.member);
  }
}

template <typename Value>
concept Number = std::is_arithmetic_v<Value>;

struct OptionWriter {
  void operator()(const char* name, const Number auto* value) const {
    saved.set(name, nn::state_number(*value));
  }
  void operator()(const char* name, const std::optional<double>* value) const {
    saved.set(name, nn::state_number(value->value_or(std::numeric_limits<double>::quiet_NaN())));
  }
  void operator()(const char* name, const std::optional<std::int64_t>* value) const {
    saved.set(name, nn::state_number(value->value_or(-1)));
  }
  void operator()(const char* name, const nn::Choice& choice) const {
    saved.set(name, nn::state_number(std::int64_t{*choice.value}));
  }

  TensorDict& saved;
};

struct OptionReader {
  template <Number Value>
  void operator()(const char* name, Value* value) const {
    if (saved.contains(name)) *value = saved.at(name).item<Value>();
  }
  template <Number Value>
    requires std::is_signed_v<Value>
  void operator()(const char* name, std::optional<Value>* value) const {
    if (!saved.contains(name)) return;
    const auto number = saved.at(name).item<Value>();
    *value = number >= 0 ? std::optional(number) : std::nullopt;
  }
  void operator()(const char* name, const nn::Choice& choice) const {
    if (!saved.contains(name)) return;
    const std::int64_t number = nn::count_in(op, saved, name);
    if (number >= std::ssize(choice.names))
      fail<ValueError>("{}: the state has no known {}, but number {}.", op, name, number);
    *choice.value = static_cast<std::uint8_t>(number);
  }

  std::string_view op;
  const TensorDict& saved;
};

}  // namespace

TensorDict numbers_of(const nn::Arguments& options) {
  TensorDict saved;
  for_each_option(options, OptionWriter{saved});
  return saved;
}

void take_numbers(std::string_view op, const nn::Arguments& options, const TensorDict& saved) {
  for_each_option(options, OptionReader{op, saved});
}

void check_decay(std::string_view op, std::string_view what, double share) {
  if (!(share >= 0 && share < 1))
    fail<ValueError>("{}: {} must be from 0 up to but not 1, and one is {}.", op, what, share);
}

}  // namespace frit::optim
