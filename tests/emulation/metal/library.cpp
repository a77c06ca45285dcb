#include "emulation/metal/library.hpp"

#include <fmt/core.h>

#include "emulation/metal/controls.hpp"

namespace frit::emulation::metal {
namespace {

constexpr int kCompileFailure = 3;

struct CompileOptions final : Object {
  bool responds_to(std::string_view selector) const override {
    return selector == "setMathMode:" ? controls().has_math_mode : Object::responds_to(selector);
  }

  std::optional<Word> receive(Message& message) override {
    if (message.is("setLanguageVersion:")) {
      version = message.take();
    } else if (message.is("setFastMathEnabled:")) {
      is_safe = is_precise = (message.take<int>() & 0xFF) == 0;
    } else if (message.is("setMathMode:") && controls().has_math_mode) {
      is_safe = message.take() == 0;
    } else if (message.is("setMathFloatingPointFunctions:") && controls().has_math_mode) {
      is_precise = message.take() == 1;
    } else {
      return std::nullopt;
    }
    return 0;
  }

  Word version = 0;
  bool is_safe = false, is_precise = false;
};

struct Function final : Object {
  explicit Function(std::shared_ptr<const Kernel> own_kernel) : kernel(std::move(own_kernel)) {}
  std::optional<Word> receive(Message&) override { return std::nullopt; }

  std::shared_ptr<const Kernel> kernel;
};

struct Library final : Object {
  explicit Library(std::shared_ptr<const Kernel> own_kernel) : kernel(std::move(own_kernel)) {}

  std::optional<Word> receive(Message& message) override {
    if (!message.is("newFunctionWithName:")) return std::nullopt;
    if (message.take_object<String>()->text != kernel->name) return 0;
    return owned(std::make_shared<Function>(kernel));
  }

  std::shared_ptr<const Kernel> kernel;
};

/// What lies between the next `open` and the `close` after it. The text goes on from there.
std::string_view take_between(std::string_view& text, std::string_view open,
                              std::string_view close) {
  const std::size_t begin = text.find(open);
  const std::size_t end = text.find(close, begin + open.size());
  if (begin == text.npos || end == text.npos) {
    throw CompileError(fmt::format("expected {}...{}", open, close));
  }
  const std::string_view inside = text.substr(begin + open.size(), end - begin - open.size());
  text.remove_prefix(end);
  return inside;
}

/// The host's compiler ignores attributes, so this reads them, and writes the call that they ask
/// for. It knows kernels whose first parameter is a struct in buffer 0.
std::shared_ptr<const Kernel> compile(std::string source) {
  // What stands for `threadgroup` can only declare a variable, and this is a pointer's type.
  constexpr std::string_view kCast = "(threadgroup ";
  for (std::size_t at = 0; (at = source.find(kCast, at)) != source.npos;)
    source.replace(at, kCast.size(), "(");
  if (source.find("long long") != source.npos) throw CompileError("Metal has no long long");
  std::string_view rest = source;
  const std::string threads(
      take_between(rest, "[[kernel, max_total_threads_per_threadgroup(", ")"));
  const std::string name(take_between(rest, "]] void ", "("));
  std::string_view parameters = take_between(rest, "(", ") {");
  const std::string_view type = take_between(parameters, "constant ", "&");
  if (take_between(parameters, "[[", "]]") != "buffer(0)") throw CompileError("expected buffer(0)");
  std::string call = fmt::format("{}(*(const {}*)arguments", name, type);
  while (parameters.find("[[") != parameters.npos) {
    call += fmt::format(", frit_{}()", take_between(parameters, "[[", "]]"));
  }
  HostKernel code(fmt::format("{}\nFRIT_EXPORT void frit_thread(const void* arguments) {{ {}); }}\n"
                              "FRIT_EXPORT const ulong frit_argument_bytes = sizeof({});\n",
                              source, call, type),
                  FRIT_METAL_HEADERS);
  const std::size_t bytes = *static_cast<const std::size_t*>(code.find("frit_argument_bytes"));
  return std::make_shared<Kernel>(Kernel{name, std::move(code), bytes, std::stoul(threads)});
}

}  // namespace

std::optional<Word> Pipeline::receive(Message& message) {
  if (message.is("maxTotalThreadsPerThreadgroup")) return kernel->most_threads;
  return std::nullopt;
}

std::shared_ptr<Object> make_compile_options() { return std::make_shared<CompileOptions>(); }

Word new_library(Message& message) {
  const std::string source = message.take_object<String>()->text;
  const auto options = message.take_object<CompileOptions>();
  Word* error = message.take<Word*>();
  require(options->is_safe && options->is_precise, "fast math was left on");
  require(options->version == 0x30000, "the language is not Metal 3.0");
  require(source.find("fp contract(off)") != source.npos, "contraction was left on");
  try {
    return owned(std::make_shared<Library>(compile(source)));
  } catch (const CompileError& failure) {
    *error = autoreleased_error(kCompileFailure, failure.what());
    return 0;
  }
}

Word new_pipeline(const Object& device, Message& message) {
  const auto kernel = message.take_object<Function>()->kernel;
  if (static_cast<Word>(kernel->code.shared_bytes()) <= kThreadgroupMemory) {
    return owned(std::make_shared<Pipeline>(device, kernel));
  }
  *message.take<Word*>() =
      autoreleased_error(kCompileFailure, "Threadgroup memory size exceeds the maximum allowed");
  return 0;
}

}  // namespace frit::emulation::metal
