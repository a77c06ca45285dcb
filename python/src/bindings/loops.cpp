// The flat forms of the loops, which frit/_loops.py gives nested containers.

#include "bindings/loops.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "bindings/calls.hpp"
#include "frit/evaluation.hpp"
#include "frit/loops.hpp"
#include "internal/mutation.hpp"
#include "interpreter/exit.hpp"
#include "interpreter/gil.hpp"

namespace frit::python {
namespace {

using detail::Tensors;

/// The objects that one call of a body has assigned to. A body runs once, so one that outlives the
/// call would have changed once, and not at each step. It gets its old value back.
class BodyAssignments {
 public:
  BodyAssignments() : outer_(std::exchange(innermost, this)) {}
  ~BodyAssignments() {
    innermost = outer_;
    for (auto& [address, entry] : entries_)
      *nb::inst_ptr<Tensor>(entry.object) = std::move(entry.before);
  }
  BodyAssignments(const BodyAssignments&) = delete;
  BodyAssignments& operator=(const BodyAssignments&) = delete;

  void add(nb::handle object) {
    entries_.try_emplace(object.ptr(), Entry{nb::borrow(object), *nb::inst_ptr<Tensor>(object)});
  }

  bool has(nb::handle object) const { return entries_.contains(object.ptr()); }

  void check(std::string_view op) const {
    if (survivor() == nullptr) return;
    nb::module_::import_("gc").attr("collect")();  // The body's own may be in a cycle.
    if (survivor() == nullptr) return;
    fail<ValueError>(
        "{}: the body assigns to a tensor of shape {} from outside it. The body is called once, "
        "and not at each step, so put that tensor in the carry.",
        op, survivor()->before.shape());
  }

  static inline thread_local BodyAssignments* innermost = nullptr;

 private:
  struct Entry {
    nb::object object;
    Tensor before;
  };

  const Entry* survivor() const {
    const auto found = std::ranges::find_if(
        entries_, [](const auto& each) { return Py_REFCNT(each.second.object.ptr()) > 1; });
    return found != entries_.end() ? &found->second : nullptr;
  }

  std::unordered_map<const PyObject*, Entry> entries_;
  BodyAssignments* outer_;
};

template <typename Result>
Result call_body(std::string_view op, nb::handle body, const auto&... arguments) {
  const BodyAssignments assignments;
  auto result = nb::cast<Result>(call_python(body, arguments...));
  assignments.check(op);
  return result;
}

Tensor call_condition(nb::handle condition, const Tensors& carries) {
  const BodyAssignments assignments;
  const nb::object objects = nb::cast(carries);
  auto answer = nb::cast<Tensor>(call_python(condition, objects));
  for (const nb::handle each : objects) {
    if (!assignments.has(each)) continue;
    fail<ValueError>(
        "while_loop: the condition assigns to the carry, and that would be lost. Change it in the "
        "body.");
  }
  assignments.check("while_loop");
  return answer;
}

using BodyFunction = Hinted<"Callable[..., object]">;
using NameFunction = Hinted<"Callable[[int], str]">;

detail::CarryNames names_from(nb::handle names) {
  return [names](std::size_t i) { return nb::cast<std::string>(call_python(names, i)); };
}

Operand to_loop_bound(nb::handle given) {
  const Tensor* tensor = tensor_in(given);
  if (tensor == nullptr) return to_scalar("fori_loop", given);
  if (internal::has_value(*tensor)) without_gil([own = *tensor] { eval(own); });
  return *tensor;
}

}  // namespace

void note_assignment(nb::handle tensor) {
  if (BodyAssignments::innermost != nullptr) BodyAssignments::innermost->add(tensor);
}

void bind_loops(nb::module_& module) {
  module.def(
      "_scan",
      [](BodyFunction f, const Tensors& init, NameFunction names, const Tensors& xs,
         std::optional<std::int64_t> length, bool reverse) {
        const auto step = [f](const Tensors& carries, const Tensors& slices) {
          return call_body<std::pair<Tensors, Tensors>>("scan", f, carries, slices);
        };
        return detail::flat_scan(step, init, xs, {length, reverse}, names_from(names));
      },
      "f"_a, "init"_a, "names"_a, "xs"_a, "length"_a.none(), "reverse"_a);
  module.def("_fori_loop", [](BodyFunction body, const Tensors& init, NameFunction names,
                              Hinted<"int | Tensor"> lower, Hinted<"int | Tensor"> upper) {
    const auto step = [body](const Tensor& index, const Tensors& carries) {
      return call_body<Tensors>("fori_loop", body, index, carries);
    };
    return detail::flat_fori_loop(to_loop_bound(lower), to_loop_bound(upper), step, init,
                                  names_from(names));
  });
  module.def("_while_loop", [](BodyFunction body, const Tensors& init, NameFunction names,
                               BodyFunction condition) {
    return detail::flat_while_loop(
        [&](const Tensors& carries) { return call_condition(condition, carries); },
        [&](const Tensors& carries) { return call_body<Tensors>("while_loop", body, carries); },
        init, names_from(names));
  });
}

}  // namespace frit::python
