#pragma once

#include <string>

#include "model.hpp"

namespace gpt {

/// A published GPT-2, by its name or its folder, ready for inference on the default device.
Model load_pretrained(const std::string& name);

}  // namespace gpt
