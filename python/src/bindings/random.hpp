#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "conversion/arguments.hpp"
#include "frit/random.hpp"

namespace frit::python {

using OptionalGenerator = Hinted<"Generator">;

/// A seed or a counter.
std::uint64_t to_word(std::string_view op, nb::handle object);

/// `None` stands for the default one.
std::optional<random::Generator> to_generator(std::string_view op, nb::handle object);

}  // namespace frit::python
