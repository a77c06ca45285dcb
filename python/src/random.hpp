#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "arguments.hpp"
#include "frit/random.hpp"

namespace frit::python {

using OptionalGenerator = Hinted<"Generator">;

/// A seed or a counter.
std::uint64_t to_word(std::string_view op, nb::handle object);

std::optional<random::Generator> to_generator(std::string_view op, nb::handle object);

/// The `dtype`, `device` and `generator` keywords.
random::Options to_draw_options(std::string_view op, nb::handle dtype, nb::handle device,
                                nb::handle generator);

}  // namespace frit::python
