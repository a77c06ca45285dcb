#pragma once

// A strict emulation of the Objective-C runtime, on which the other files here build Metal's
// objects. Like Metal's validation layer, it ends the process for any misuse. It takes one call at
// a time.

#include <cstdarg>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace frit::emulation::metal {

/// Any integer, pointer or object in a message.
using Word = std::uint64_t;

[[noreturn]] void misuse(std::string_view what);

inline void require(bool holds, std::string_view otherwise) {
  if (!holds) misuse(otherwise);
}

std::unique_lock<std::mutex> lock_runtime();

class Message;

/// What the program holds is a number that is never given twice, so a use after the last release is
/// always seen. Objects keep one another alive by `std::shared_ptr`.
class Object : public std::enable_shared_from_this<Object> {
 public:
  Object();
  virtual ~Object();
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;

  /// Nothing if it has no such method.
  virtual std::optional<Word> receive(Message& message) = 0;
  /// Only for the methods that some versions of macOS lack.
  virtual bool responds_to(std::string_view selector) const;
};

/// Hands the object to the program, which must release it.
Word owned(std::shared_ptr<Object> object);
/// Hands it over until the innermost pool ends.
Word autoreleased(std::shared_ptr<Object> object);
std::shared_ptr<Object> look_up(Word id);

/// A selector and its arguments, which are taken in order.
class Message {
 public:
  bool is(std::string_view name) const { return selector == name; }

  template <typename T = Word>
  T take() {
    return va_arg(arguments, T);
  }

  template <typename Kind>
  std::shared_ptr<Kind> take_object() {
    auto object = std::dynamic_pointer_cast<Kind>(look_up(take()));
    if (object == nullptr) misuse(std::string(selector) + " got an object of the wrong class");
    return object;
  }

  std::string_view selector;
  std::va_list arguments;
};

struct String final : Object {
  explicit String(std::string own_text) : text(std::move(own_text)) {}
  std::optional<Word> receive(Message& message) override;

  const std::string text;
};

Word autoreleased_string(std::string text);
Word autoreleased_error(int code, std::string description);
Word owned_array(std::vector<std::shared_ptr<Object>> elements);

}  // namespace frit::emulation::metal
