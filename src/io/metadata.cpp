// Checked access to metadata's typed values.

#include <ostream>
#include <utility>

#include "frit/io.hpp"
#include "io/errors.hpp"
#include "io/lists.hpp"

namespace frit {
namespace {

template <typename Held>
std::string type_name() {
  if constexpr (io::kIsList<Held>) return "list of " + type_name<typename Held::value_type>();
  if constexpr (std::is_same_v<Held, MetadataValue>) return "lists";
  if constexpr (std::is_same_v<Held, std::string>) return "string";
  if constexpr (std::is_same_v<Held, bool>) return "bool";
  const char* const kind = std::is_floating_point_v<Held> ? "float"
                           : std::is_signed_v<Held>       ? "int"
                                                          : "uint";
  return kind + std::to_string(8 * sizeof(Held));
}

/// Whether a `Held` may be read as a `Wanted`.
template <typename Held, typename Wanted>
constexpr bool kReadsAs = std::is_same_v<Held, Wanted> ||
                          (std::is_arithmetic_v<Held> && !std::is_same_v<Held, bool> &&
                           (std::is_same_v<Wanted, double> ||
                            (std::is_same_v<Wanted, std::int64_t> && std::is_integral_v<Held>)));
template <typename Held, typename Wanted>
constexpr bool kReadsAs<std::vector<Held>, std::vector<Wanted>> = kReadsAs<Held, Wanted>;

template <typename Wanted, typename Held>
Wanted widened(std::string_view key, const Held& held) {
  if constexpr (io::kIsList<Held>) {
    Wanted list(held.size());
    for (std::size_t i = 0; i < list.size(); ++i)
      list[i] = widened<typename Wanted::value_type>(key, held[i]);
    return list;
  } else {
    if constexpr (std::is_same_v<Held, std::uint64_t> && std::is_integral_v<Wanted>) {
      if (!std::in_range<Wanted>(held))
        fail<ValueError>("the metadata's {} has {}, which is too large.", io::in_quotes(key), held);
    }
    return static_cast<Wanted>(held);
  }
}

const MetadataValue& required_value(const Metadata& metadata, std::string_view key) {
  const auto found = metadata.find(key);
  if (found == metadata.end()) fail<ValueError>("the metadata lacks {}.", io::in_quotes(key));
  return found->second;
}

[[noreturn]] void refuse_kind(std::string_view key, const MetadataValue& value,
                              std::string_view kind) {
  fail<TypeError>("the metadata's {} must be {}, but its type is {}.", io::in_quotes(key), kind,
                  value.type());
}

template <typename Wanted>
Wanted value_as(const Metadata& metadata, std::string_view key, std::string_view kind,
                std::optional<Wanted> otherwise = {}) {
  if (otherwise && !metadata.contains(key)) return *std::move(otherwise);
  const MetadataValue& value = required_value(metadata, key);
  return std::visit(
      [&]<typename Held>(const Held& held) -> Wanted {
        if constexpr (kReadsAs<Held, Wanted>) return widened<Wanted>(key, held);
        refuse_kind(key, value, kind);
      },
      value.variant());
}

template <typename Held>
void write_held(std::ostream& stream, const Held& held) {
  if constexpr (io::kIsList<Held>) {
    stream << '[';
    for (std::size_t i = 0; i < held.size(); ++i)
      write_held<typename Held::value_type>(stream << (i == 0 ? "" : ", "), held[i]);
    stream << ']';
  } else if constexpr (std::is_arithmetic_v<Held>) {
    stream << fmt::format("{}", held);
  } else {
    stream << held;
  }
}

}  // namespace

std::string MetadataValue::type() const {
  return std::visit([]<typename Held>(const Held&) { return type_name<Held>(); }, value_);
}

MetadataValue::operator const std::string&() const {
  if (const auto* const text = std::get_if<std::string>(&value_)) return *text;
  fail<TypeError>("the metadata's value must be a string, but its type is {}.", type());
}

bool operator==(const MetadataValue& a, const MetadataValue& b) { return a.value_ == b.value_; }

std::ostream& operator<<(std::ostream& stream, const MetadataValue& value) {
  std::visit([&](const auto& held) { write_held(stream, held); }, value.variant());
  return stream;
}

Metadata::operator std::map<std::string, std::string>() const {
  std::map<std::string, std::string> all;
  for (const auto& [key, value] : *this) all.emplace(key, text(key));
  return all;
}

std::string Metadata::text(std::string_view key, std::optional<std::string> otherwise) const {
  return value_as(*this, key, "a string", std::move(otherwise));
}

bool Metadata::boolean(std::string_view key, std::optional<bool> otherwise) const {
  return value_as(*this, key, "a bool", otherwise);
}

std::int64_t Metadata::integer(std::string_view key, std::optional<std::int64_t> otherwise) const {
  return value_as(*this, key, "an integer", otherwise);
}

double Metadata::number(std::string_view key, std::optional<double> otherwise) const {
  return value_as(*this, key, "a number", otherwise);
}

const std::vector<std::string>& Metadata::texts(std::string_view key) const {
  const MetadataValue& value = required_value(*this, key);
  if (const auto* const list = std::get_if<std::vector<std::string>>(&value.variant()))
    return *list;
  refuse_kind(key, value, "a list of strings");
}

std::vector<std::int64_t> Metadata::integers(std::string_view key) const {
  return value_as<std::vector<std::int64_t>>(*this, key, "a list of integers");
}

std::vector<double> Metadata::numbers(std::string_view key) const {
  return value_as<std::vector<double>>(*this, key, "a list of numbers");
}

}  // namespace frit
