// What gives a Python object a new value: `x += y` and `x[i] = v`. A tensor's value never changes,
// so a write to a slice cannot reach the whole. Where that is plainly what was meant, it raises.

#include <array>
#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "bindings/loops.hpp"
#include "conversion/arguments.hpp"
#include "frit/autodiff.hpp"
#include "internal/mutation.hpp"
#include "interpreter/gil.hpp"

namespace frit::python {
namespace {

/// The current variables of loops over tensors, where a write would be meant for the whole and be
/// lost. Each maps to the list or tuple that would show such a write, if any. The GIL guards it.
std::unordered_map<const PyObject*, PyObject*>& loop_variables() {
  static auto* const objects = new std::unordered_map<const PyObject*, PyObject*>();
  return *objects;
}

/// Registers an iterator's latest item in `loop_variables`.
class LoopVariable {
 public:
  LoopVariable() = default;
  LoopVariable(LoopVariable&&) = default;
  ~LoopVariable() { clear(); }

  void clear() { loop_variables().erase(std::exchange(item_, {}).ptr()); }

  nb::object set(nb::object item, nb::handle holder = {}) {
    clear();  // Another thread may have advanced the iterator.
    item_ = item;
    loop_variables().emplace(item.ptr(), holder.ptr());
    return item;
  }

 private:
  nb::object item_;
};

/// The iterator over a tensor's first axis.
class RowIterator {
 public:
  RowIterator(nb::handle source, bool is_reversed)
      : source_(nb::borrow(source)),
        left_(length("iter", *tensor_in(source))),
        next_(is_reversed ? left_ - 1 : 0),
        step_(is_reversed ? -1 : 1) {}

  nb::typed<nb::object, Tensor> next() {
    row_.clear();
    if (left_ == 0) throw nb::stop_iteration();
    --left_;
    const nb::int_ position(std::exchange(next_, next_ + step_));
    return row_.set(wrap(get_item(*tensor_in(source_), position)));
  }

  std::int64_t left() const { return left_; }

 private:
  nb::object source_;
  LoopVariable row_;
  std::int64_t left_, next_, step_;
};

/// The iterator over a tensor's parts. `items` goes through `holder`, and so keeps it alive.
class PartIterator {
 public:
  PartIterator(nb::object items, nb::handle holder) : items_(std::move(items)), holder_(holder) {}

  nb::typed<nb::object, Tensor> next() {
    part_.clear();
    nb::object part = nb::steal(PyIter_Next(items_.ptr()));
    if (!part) throw nb::stop_iteration();
    return part_.set(std::move(part), holder_);
  }

 private:
  nb::object items_;
  nb::handle holder_;
  LoopVariable part_;
};

bool is_mutable_tensor(nb::handle object) { return Py_TYPE(object.ptr()) != tensor_class; }

void check_is_no_loop_variable(std::string_view op, nb::handle self) {
  const auto found = loop_variables().find(self.ptr());
  if (found == loop_variables().end()) return;
  // Something besides the loop refers to the holder, so the write is visible there.
  if (found->second != nullptr && Py_REFCNT(found->second) > 1) return;
  fail<ValueError>(
      "{}: a loop's row or entry is a value of its own, so the tensor or the model would not "
      "change. Assign to x[i] or to the parameter, or write v = v + y.",
      op);
}

[[noreturn]] void refuse_to_lose_gradient(std::string_view op, nb::handle self) {
  fail<ValueError>(
      "{}: this would change a {} and lose the gradient. Write x = x + y for a new tensor, or "
      "change it within no_grad.",
      op, class_of(self));
}

void check_fits(std::string_view op, const Tensor& target, const Tensor& result) {
  if (result.shape() != target.shape()) {
    fail<ValueError>(
        "{}: a tensor of shape {} cannot take a result of shape {}. Write x = x {} y for a new "
        "tensor.",
        op, target.shape(), result.shape(), op.substr(0, op.size() - 1));
  }
  if (!frit::internal::kind_fits(result.dtype(), target.dtype())) {
    fail<TypeError>(
        "{}: a tensor of {} cannot take a result of {}. Write x = x {} y for a new tensor.", op,
        target.dtype(), result.dtype(), op.substr(0, op.size() - 1));
  }
}

void replace(nb::handle self, Tensor value) {
  if (is_mutable_tensor(self)) return set_mutable_tensor(self, value);
  note_assignment(self);
  Tensor& target = *nb::inst_ptr<Tensor>(self);
  value = frit::internal::in_place_of(target, std::move(value));
  retire(std::exchange(target, std::move(value)));
}

nb::object update(std::string_view op, binaryfunc plain, nb::handle self, nb::handle other) {
  const bool is_ready = tensor_in(other) != nullptr || is_plain_number(other);
  const nb::object operand =
      is_ready ? nb::borrow(other)
               : nb::object(wrap(to_tensor_among(op, other, std::array{self, other})));
  // The GIL is kept from here on, so that no other thread's change to the object is lost.
  const KeepGil keep_gil;
  nb::object result = checked(plain(self.ptr(), operand.ptr()));
  // A kernel's values are numbers, for which Python rebinds the name.
  if (frit::internal::is_tracing_kernel()) return result;
  const Tensor &target = *tensor_in(self), &value = *tensor_in(result);
  check_is_no_loop_variable(op, self);
  check_fits(op, target, value);
  if (is_mutable_tensor(self) && internal::is_tracked(value)) refuse_to_lose_gradient(op, self);
  replace(self, astype(value, target.dtype()));
  return nb::borrow(self);
}

template <Literal kName, binaryfunc kPlain>
PyObject* in_place(PyObject* self, PyObject* other) {
  if (tensor_in(other) == nullptr && !is_tensor_like(other)) Py_RETURN_NOTIMPLEMENTED;
  return guarded([&] { return update(kName.characters, kPlain, self, other); });
}

PyObject* raise_in_place(PyObject* base, PyObject* exponent) {
  return PyNumber_Power(base, exponent, Py_None);
}

void assign_item(nb::pointer_and_handle<Tensor> self, nb::handle index, nb::handle value) {
  change_item(*self.p, index, value, [&](Tensor changed) {
    constexpr std::string_view kOp = "index";
    if (!is_mutable_tensor(self.h) && is_temporary(self.h)) {
      fail<ValueError>(
          "{}: this assigns to a temporary, so nothing would change. Index the tensor itself: x[i, "
          "j] = v for x[i][j] = v, and {}.",
          kOp,
          frit::internal::is_tracing_kernel() ? "variable[i] = v for variable.value[i] = v"
                                              : "p[i] = v for p.data[i] = v");
    }
    check_is_no_loop_variable(kOp, self.h);
    if (Py_TYPE(self.h.ptr()) == buffer_class && internal::is_tracked(changed))
      refuse_to_lose_gradient(kOp, self.h);
    replace(self.h, std::move(changed));
  });
}

/// `x[i]` and `x[i] = v` would look their methods up by name, which takes as long as they do.
void skip_dispatch_of_subscripts() {
  PyMappingMethods& slots = *tensor_class->tp_as_mapping;
  slots.mp_subscript = [](PyObject* self, PyObject* index) {
    return guarded([&] { return wrap(get_item(*nb::inst_ptr<Tensor>(self), index)); });
  };
  static const objobjargproc by_name = slots.mp_ass_subscript;
  slots.mp_ass_subscript = [](PyObject* self, PyObject* index, PyObject* value) {
    if (value == nullptr) return by_name(self, index, value);
    const auto assign = [&] {
      assign_item({nb::inst_ptr<Tensor>(self), self}, index, value);
      return nb::none();
    };
    return nb::steal(guarded(assign)).is_valid() ? 0 : -1;
  };
}

}  // namespace

bool is_temporary(nb::handle object) {
#if PY_VERSION_HEX >= 0x030E0000  // From here on, a local's value may be lent without a count.
  return PyUnstable_Object_IsUniqueReferencedTemporary(object.ptr()) != 0;
#else
  return Py_REFCNT(object.ptr()) == 1;
#endif
}

std::vector<PyType_Slot> in_place_slots() {
  const ternaryfunc in_place_power = [](PyObject* self, PyObject* other, PyObject* /*modulus*/) {
    return in_place<"**=", raise_in_place>(self, other);
  };
  return {
      slot(Py_nb_inplace_add, in_place<"+=", PyNumber_Add>),
      slot(Py_nb_inplace_subtract, in_place<"-=", PyNumber_Subtract>),
      slot(Py_nb_inplace_multiply, in_place<"*=", PyNumber_Multiply>),
      slot(Py_nb_inplace_matrix_multiply, in_place<"@=", PyNumber_MatrixMultiply>),
      slot(Py_nb_inplace_true_divide, in_place<"/=", PyNumber_TrueDivide>),
      slot(Py_nb_inplace_floor_divide, in_place<"//=", PyNumber_FloorDivide>),
      slot(Py_nb_inplace_remainder, in_place<"%=", PyNumber_Remainder>),
      slot(Py_nb_inplace_power, in_place_power),
      slot(Py_nb_inplace_and, in_place<"&=", PyNumber_And>),
      slot(Py_nb_inplace_or, in_place<"|=", PyNumber_Or>),
      slot(Py_nb_inplace_xor, in_place<"^=", PyNumber_Xor>),
      slot(Py_nb_inplace_lshift, in_place<"<<=", PyNumber_Lshift>),
      slot(Py_nb_inplace_rshift, in_place<">>=", PyNumber_Rshift>),
  };
}

void bind_assignment(nb::module_& module) {
  module.def("_set_loop_variable", [](nb::handle object, bool is_one) {
    loop_variables().erase(object.ptr());
    if (is_one) loop_variables().emplace(object.ptr(), nullptr);
  });
  nb::class_<RowIterator>(module, "_Rows", nb::is_final())
      .def("__iter__", [](nb::typed<nb::object, RowIterator> self) { return self; })
      .def("__next__", &RowIterator::next)
      .def("__length_hint__", &RowIterator::left);
  nb::class_<PartIterator>(module, "_Parts", nb::is_final())
      .def(nb::init<nb::object, nb::handle>())
      .def("__iter__", [](nb::typed<nb::object, PartIterator> self) { return self; })
      .def("__next__", &PartIterator::next);
  nb::borrow<nb::class_<Tensor>>(nb::type<Tensor>())
      .def(
          "__iter__",
          [](nb::pointer_and_handle<Tensor> self) { return RowIterator(self.h, false); },
          nb::sig("def __iter__(self) -> Iterator[Tensor]"))
      .def(
          "__reversed__",
          [](nb::pointer_and_handle<Tensor> self) { return RowIterator(self.h, true); },
          nb::sig("def __reversed__(self) -> Iterator[Tensor]"))
      .def("__setitem__", assign_item, nb::arg().none(), nb::arg().none(),
           nb::sig("def __setitem__(self, index: _Entry | tuple[_Entry, ...], value: _TensorLike, "
                   "/) -> None"),
           "Gives this object a new value. Slices, copies and arrays taken from it keep theirs.");
  skip_dispatch_of_subscripts();
}

}  // namespace frit::python
