#pragma once

// Many tensors that travel as a few.

#include <string>
#include <vector>

#include "distributed/job.hpp"

namespace frit::distributed {

/// Such as "parameter 3 as float32 (2, 3)".
std::string describe(std::string_view name, const Tensor& x);

/// Throws on all ranks unless their lists are alike, and then names the first difference.
void agree_on_tensors(Job& job, const char* op, const std::vector<std::string>& descriptions,
                      std::string_view how, double timeout);

/// Neighbours of one dtype and device, up to that size together. A larger one is alone.
std::vector<std::vector<Tensor>> in_buckets(const std::vector<Tensor>& tensors, std::int64_t most);

/// The parts of a vector into which tensors like those were joined.
std::vector<Tensor> parts_like(const Tensor& joined, const std::vector<Tensor>& models);

}  // namespace frit::distributed
