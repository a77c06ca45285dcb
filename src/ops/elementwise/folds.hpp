#pragma once

// The formulas of `maximum`, `minimum` and `logaddexp`, for scans.

#include "graph/formula.hpp"

namespace frit::ops {

const graph::Formula& maximum_formula();
const graph::Formula& minimum_formula();
const graph::Formula& logaddexp_formula();

}  // namespace frit::ops
