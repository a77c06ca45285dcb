#pragma once

// With any of the macros, this must not compile.

#include "frit/kernel/array.hpp"
#include "frit/kernel/control.hpp"

inline void clip_below(const frit::kernel::Array& a, const frit::kernel::Value& i) {
  using namespace frit::kernel;
  Value s = a[i], zero = constant(0, a.dtype());
  Line line{s, zero};
  when(s < 0, [&] {
#if defined(FRIT_ASSIGN)
    s = zero;
#elif defined(FRIT_UPDATE)
    s *= 0;
#elif defined(FRIT_SWAP)
    std::swap(s, zero);
#elif defined(FRIT_LINE)
    line = -line;
#elif defined(FRIT_LANE)
    line.at(0) = zero;
#elif defined(FRIT_STORE)
    a[i] = zero;
#else
    a.at(i) = line[1];
#endif
  });
}
