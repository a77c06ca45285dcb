#include "io/archives/json.hpp"

#include <set>

#include "frit/shape.hpp"
#include "io/errors.hpp"

namespace frit::io {
namespace {

using nlohmann::json;

constexpr std::size_t kMaxJsonDepth = 16;

class Survey final : public json::json_sax_t {
 public:
  Survey(std::string_view listed, std::vector<std::string>& keys) : listed_(listed), keys_(keys) {}

  bool null() override { return item(); }
  bool boolean(bool /*value*/) override { return item(); }
  bool number_integer(number_integer_t /*value*/) override { return item(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return item(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return item(); }
  bool string(string_t& /*value*/) override { return item(); }
  bool binary(binary_t& /*value*/) override { return item(); }
  bool start_object(std::size_t /*size*/) override { return open(false); }
  bool start_array(std::size_t /*size*/) override { return open(true); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(string_t& name) override {
    if (!levels_.back().keys.insert(name).second)
      fail<ValueError>("its JSON has the key {} twice.", in_quotes(name));
    if (levels_.size() == 1) is_in_listed_ = name == listed_;
    if (listed_.empty() ? levels_.size() == 1 : levels_.size() == 2 && is_in_listed_)
      keys_.push_back(name);
    return true;
  }

  // The library's own message would quote a token of any length.
  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const json::exception& /*error*/) override {
    fail<ValueError>("its JSON is malformed or cut short, at character {}.", position);
  }

 private:
  struct Level {
    bool is_list;
    std::size_t items = 0;
    std::set<std::string> keys{};
  };

  bool item() {
    if (levels_.empty()) fail<ValueError>("its JSON is not an object.");
    if (levels_.back().is_list && ++levels_.back().items > kMaxRank)
      fail<ValueError>("its JSON has too long a list; the limit, as on a shape's axes, is {}.",
                       kMaxRank);
    return true;
  }

  bool open(bool is_list) {
    if (is_list || !levels_.empty()) item();
    if (levels_.size() == kMaxJsonDepth)
      fail<ValueError>("its JSON is nested too deeply; the limit is {}.", kMaxJsonDepth);
    levels_.push_back({is_list});
    return true;
  }

  bool close() {
    levels_.pop_back();
    return true;
  }

  std::string_view listed_;
  std::vector<std::string>& keys_;
  std::vector<Level> levels_;
  bool is_in_listed_ = false;
};

Document parse(const auto& text, std::string_view listed) {
  Document document;
  Survey survey(listed, document.keys);
  json::sax_parse(text, &survey);
  document.root = json::parse(text);
  return document;
}

}  // namespace

Document parse_object(std::string_view text, std::string_view listed) {
  const bool is_big_endian = text.starts_with("\xFE\xFF");
  if (!is_big_endian && !text.starts_with("\xFF\xFE")) return parse(text, listed);
  std::u16string units;
  for (std::size_t i = 2; i + 1 < text.size(); i += 2) {
    const auto byte = [&](bool is_second) {
      return static_cast<unsigned char>(text[is_second ? i + 1 : i]);
    };
    units += static_cast<char16_t>(byte(!is_big_endian) << 8 | byte(is_big_endian));
  }
  return parse(units, listed);
}

std::string json_string(const std::string& text, std::string_view what) {
  try {
    return json(text).dump();
  } catch (const json::type_error&) {
    fail<ValueError>("{} {} is not UTF-8.", what, in_quotes(text));
  }
}

}  // namespace frit::io
