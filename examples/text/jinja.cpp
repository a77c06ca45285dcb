#include "jinja.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

#include "jinja_expression.hpp"
#include "unicode.hpp"

namespace text::jinja {
namespace {

/// Plain text is a tag that writes one string.
struct Tag {
  /// A statement's first word, or empty for a tag that writes an expression.
  std::string keyword;
  std::vector<std::string> words;
};

class Lexer {
 public:
  explicit Lexer(std::string_view source) : rest_(source) {
    if (rest_.ends_with('\n')) rest_.remove_suffix(1);
    while (!rest_.empty()) {
      read_text(/*starts_line=*/rest_.data() == source.data() || rest_.data()[-1] == '\n');
      if (!rest_.empty()) read_tag();
    }
  }

  std::vector<Tag> tags;

 private:
  static constexpr std::string_view kSpaces = " \t\n";

  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool accept(std::string_view start) {
    return rest_.starts_with(start) && !take(start.size()).empty();
  }

  void read_text(bool starts_line) {
    std::size_t end = rest_.find('{');
    while (end < rest_.size() && rest_.substr(end + 1, 1).find_first_of("{%#") != 0)
      end = rest_.find('{', end + 1);
    std::string_view text = take(end);
    if (rest_.size() > 2 && rest_[2] == '-') {
      text = text.substr(0, text.find_last_not_of(kSpaces) + 1);
    } else if (rest_.size() > 2 && rest_[1] != '{') {
      const std::size_t indent = text.find_last_not_of(" \t") + 1;
      if (indent == 0 ? starts_line : text[indent - 1] == '\n') text = text.substr(0, indent);
    }
    if (!text.empty()) tags.push_back({"", {kQuote + std::string(text)}});
  }

  void read_tag() {
    const char kind = take(2)[1];
    const std::string end{kind == '{' ? '}' : kind, '}'};
    accept("-");
    if (const std::size_t close = kind == '#' ? rest_.find(end) : 0; close > 0)
      take(close < rest_.size() && rest_[close - 1] == '-' ? close - 1 : close);
    Tag tag;
    while (take(rest_.find_first_not_of(kSpaces)),
           !rest_.empty() && !rest_.starts_with(end) && !rest_.starts_with("-" + end)) {
      if (kind == '%' && tag.keyword.empty())
        tag.keyword = read_word();
      else
        tag.words.push_back(read_word());
    }
    const bool trims = accept("-");
    if (!accept(end)) fail("a tag without an end");
    if (trims) take(rest_.find_first_not_of(kSpaces));
    if (kind != '{') accept("\n");
    if (kind != '#') tags.push_back(std::move(tag));
  }

  std::string read_word() {
    const auto is_in_name = [](unsigned char each) {
      return std::isalnum(each) != 0 || each == '_';
    };
    const auto name =
        static_cast<std::size_t>(std::ranges::find_if_not(rest_, is_in_name) - rest_.begin());
    if (name > 0) return std::string(take(name));
    for (const char* sign : {"==", "!=", "<=", ">="})
      if (accept(sign)) return sign;
    const std::string_view first = take(1);
    if (first != "'" && first != "\"") return std::string(first);
    std::string word{kQuote};
    while (!rest_.empty() && !accept(first)) word += accept("\\") ? read_escape() : take(1);
    return word;
  }

  std::string_view read_escape() {
    constexpr std::string_view kNames = "nrt'\"\\", kMeanings = "\n\r\t'\"\\";
    const std::size_t at = kNames.find(take(1));
    if (at == std::string_view::npos) fail("an unusual escape in a string");
    return kMeanings.substr(at, 1);
  }

  std::string_view rest_;
};

class Interpreter {
 public:
  Interpreter(std::span<const Tag> tags, Environment environment)
      : tags_(tags), environment_(std::move(environment)) {
    run(0, tags.size());
  }

  std::string output;

 private:
  Json value_of(Words words) { return evaluate(words, environment_); }

  void run(std::size_t first, std::size_t end) {
    for (std::size_t at = first; at < end; ++at) {
      const auto& [keyword, words] = tags_[at];
      environment_.spend(1);
      if (keyword.empty())
        output += to_text(value_of(words));
      else if (keyword == "if")
        at = run_if(at);
      else if (keyword == "for")
        at = run_for(at);
      else if (keyword == "set")
        run_set(words);
      else if (keyword != "generation" && keyword != "endgeneration")  // These only mark replies.
        fail("the statement '" + keyword + "'");
    }
  }

  /// The tag that ends the block which the one `at` opens.
  std::size_t end_of_block(std::size_t at) {
    for (int depth = 0; ++at < tags_.size(); environment_.spend(1)) {
      const std::string& keyword = tags_[at].keyword;
      const bool closes = keyword == "endif" || keyword == "endfor";
      if (depth == 0 && (closes || keyword == "elif" || keyword == "else")) return at;
      depth += keyword == "if" || keyword == "for" ? 1 : closes ? -1 : 0;
    }
    fail("a block without an end");
  }

  /// These two return the place of the statement's last tag.
  std::size_t run_if(std::size_t at) {
    for (bool is_done = false; tags_[at].keyword != "endif";) {
      const std::size_t end = end_of_block(at);
      if (!is_done && (tags_[at].keyword == "else" || is_true(value_of(tags_[at].words)))) {
        is_done = true;
        run(at + 1, end);
      }
      at = end;
    }
    return at;
  }

  std::size_t run_for(std::size_t at) {
    const Words words = tags_[at].words;
    const std::size_t end = end_of_block(at);
    if (words.size() < 3 || words[1] != "in" || tags_[end].keyword != "endfor")
      fail("an unusual loop");
    const auto filter = std::ranges::find(words.subspan(2), "if");
    Json::array_t items = items_of(value_of({words.begin() + 2, filter}));
    std::vector<Json>& scopes = environment_.scopes;
    scopes.emplace_back();
    std::erase_if(items, [&](const Json& item) {
      scopes.back() = {{words[0], item}};
      return filter != words.end() && !is_true(value_of({filter + 1, words.end()}));
    });
    for (std::size_t i = 0, count = items.size(); i < count; ++i) {
      Json loop = {{"index0", i},           {"index", i + 1},
                   {"revindex", count - i}, {"revindex0", count - i - 1},
                   {"first", i == 0},       {"last", i + 1 == count},
                   {"length", count}};
      if (i > 0) loop["previtem"] = items[i - 1];
      if (i + 1 < count) loop["nextitem"] = items[i + 1];
      scopes.back() = {{words[0], items[i]}, {"loop", std::move(loop)}};
      run(at + 1, end);
    }
    scopes.pop_back();
    return end;
  }

  void run_set(Words words) {
    if (words.size() > 2 && words[1] == "=") {
      environment_.scopes.back()[words[0]] = value_of(words.subspan(2));
    } else if (Json* space = words.empty() ? nullptr : environment_.find(words[0]);
               space != nullptr && words.size() > 4 && words[1] == "." && words[3] == "=") {
      (*space)[words[2]] = value_of(words.subspan(4));
    } else {
      fail("an unusual assignment");
    }
  }

  std::span<const Tag> tags_;
  Environment environment_;
};

}  // namespace

std::string render(std::string_view source, Json variables, const std::string& date) try {
  variables["strftime_now"] = true;  // Templates ask whether it is defined.
  Environment environment{.scopes = {}, .date = date};
  environment.scopes.push_back(std::move(variables));
  return Interpreter(Lexer(replaced(source, "\r\n", "\n")).tags, std::move(environment)).output;
} catch (const Json::exception&) {
  fail("a value of an unexpected type");
}

}  // namespace text::jinja
