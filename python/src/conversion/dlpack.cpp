// DLPack's protocol for Python: capsules, and the methods that hand them over.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include <optional>
#include <type_traits>
#include <utility>

#include "conversion/arguments.hpp"
#include "conversion/foreign_arrays.hpp"
#include "frit/evaluation.hpp"
#include "internal/blocks.hpp"
#include "internal/mutation.hpp"
#include "interpreter/gil.hpp"

namespace frit::python {
namespace {

using Pair = std::pair<std::int32_t, std::int32_t>;

template <typename Managed>
struct CapsuleName {
  static constexpr bool kIsLegacy = std::is_same_v<Managed, DLManagedTensor>;
  static constexpr const char* kFresh = kIsLegacy ? "dltensor" : "dltensor_versioned";
  static constexpr const char* kUsed = kIsLegacy ? "used_dltensor" : "used_dltensor_versioned";
};

/// What a capsule of that kind holds, or null. The caller takes ownership.
template <typename Managed>
std::shared_ptr<const void> consume(PyObject* capsule) {
  using Name = CapsuleName<Managed>;
  if (PyCapsule_IsValid(capsule, Name::kFresh) == 0) return nullptr;
  auto* const managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule, Name::kFresh));
  PyCapsule_SetName(capsule, Name::kUsed);
  return frit::detail::take_over(managed);
}

template <typename Managed>
nb::object to_capsule(Managed* managed) {
  PyObject* capsule = PyCapsule_New(managed, CapsuleName<Managed>::kFresh, [](PyObject* own) {
    const nb::error_scope keep_pending_error;
    consume<Managed>(own);
  });
  if (capsule == nullptr) frit::detail::take_over(managed);
  return checked(capsule);
}

Pair to_pair(std::string_view op, nb::handle object) {
  const Shape both = is_sequence(object) ? to_shape(op, object) : Shape();
  if (both.size() != 2)
    fail<TypeError>("{}: expected two integers, but got {}.", op, nb::repr(object).c_str());
  if (!std::in_range<std::int32_t>(both[0]) || !std::in_range<std::int32_t>(both[1]))
    fail<ValueError>("{}: DLPack's numbers have 32 bits, and {} does not fit.", op, both);
  return {both[0], both[1]};
}

Returned<"Any"> lend(const Tensor& self, Integer stream, Hinted<"tuple[int, int]"> max_version,
                     Hinted<"tuple[int, int]"> dl_device, std::optional<bool> copy) {
  constexpr std::string_view kOp = "__dlpack__";
  frit::internal::check_exportable(kOp, self);
  ToDLPackOptions options{.device = self.device(), .copy = copy};
  if (!dl_device.object.is_none()) {
    const auto [type, id] = to_pair(kOp, dl_device);
    options.device = device_from_dlpack({type, id});
  }
  options.stream = to_optional_integer(kOp, stream).value_or(options.stream);
  if (options.device == host() && !stream.object.is_none() && options.stream != -1)
    fail<ValueError>("{}: the CPU has no streams, so stream must be None.", kOp);
  const bool is_legacy = max_version.object.is_none() || to_pair(kOp, max_version).first < 1;
  without_gil([self] { eval(self); });
  // The GIL is kept from here on. Releasing it needs a second handle, which would force a copy.
  return {is_legacy ? to_capsule(to_legacy_dlpack(self, options))
                    : to_capsule(to_dlpack(self, options))};
}

Pair device_pair(const Tensor& x) {
  const auto [type, id] = dlpack_device(x.device());
  return {type, id};
}

/// PyTorch keeps a conjugation or a negation as a flag beside the memory, which DLPack drops.
void check_no_pending_sign(std::string_view op, nb::handle object) {
  for (const char* flag : {"is_conj", "is_neg"}) {
    if (!nb::hasattr(object, flag) || !object.attr(flag)().is(nb::bool_(true))) continue;
    fail<ValueError>(
        "{}: the array's memory lacks a pending conjugation or negation. Call "
        "resolve_conj().resolve_neg() on it first.",
        op);
  }
}

/// Where the object's memory is, unless frit cannot share it there.
std::optional<Device> shareable_device(std::string_view op, nb::handle object,
                                       const FromDLPackOptions& options) {
  if (!nb::hasattr(object, "__dlpack_device__")) return host();
  const Pair place = to_pair(op, object.attr("__dlpack_device__")());
  try {
    return without_gil([&] { return device_from_dlpack({place.first, place.second}); });
  } catch (const Error&) {
    if (!options.device || options.copy == false) throw;
    return std::nullopt;
  }
}

nb::object call_producer(nb::handle object, bool to_host, std::optional<std::intptr_t> stream) {
  const nb::object method = object.attr("__dlpack__");
  nb::dict keywords;
  if (to_host) keywords["dl_device"] = nb::make_tuple(dlpack_device(host()).type, 0);
  if (stream) keywords["stream"] = *stream;
  try {
    return method("max_version"_a = nb::make_tuple(1, 0), **keywords);
  } catch (const nb::python_error& error) {  // A producer from before 1.0 lacks that keyword.
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return method(**keywords);
}

/// PyTorch lends a tensor only while its GPU is the current one.
nb::object request_capsule(nb::handle object, std::optional<Device> place) {
  nb::object capsule;
  std::optional<std::intptr_t> stream;
  if (place && place != host()) stream = without_gil([&] { return cuda_stream(*place); });
  frit::internal::while_current(place.value_or(host()),
                                [&] { capsule = call_producer(object, !place, stream); });
  return capsule;
}

auto import_array(Hinted<"_DLPack"> object, DeviceLike device, std::optional<bool> copy) {
  constexpr std::string_view kOp = "from_dlpack";
  const FromDLPackOptions options{.device = to_optional_device(kOp, device), .copy = copy};
  const Tensor* own = tensor_in(object);
  if (own == nullptr) return wrap(by_dlpack(kOp, object, options));
  // Between frit's own tensors, any device will do and gradients flow.
  const Device target = options.device.value_or(own->device());
  if (copy == false && target != own->device())
    fail<BufferError>("{}: moving to another device needs a copy, but copy is False.", kOp);
  return wrap(copy == true ? snapshot(own->to_device(target)) : own->to_device(target));
}

}  // namespace

Tensor by_dlpack(std::string_view op, nb::handle object, const FromDLPackOptions& options) {
  check_has_no_mask(op, object);
  check_no_pending_sign(op, object);
  const nb::object capsule = PyCapsule_CheckExact(object.ptr())
                                 ? nb::borrow(object)
                                 : request_capsule(object, shareable_device(op, object, options));
  std::shared_ptr<const void> taken = consume<DLManagedTensorVersioned>(capsule.ptr());
  if (taken == nullptr) taken = consume<DLManagedTensor>(capsule.ptr());
  if (taken == nullptr)
    fail<BufferError>("{}: this is no DLPack capsule, or one that has been used.", op);
  const std::shared_ptr<const void> owner = droppable_without_gil(std::move(taken));
  return without_gil([&] { return frit::detail::from_taken_over(owner, options); });
}

void bind_dlpack(nb::module_& module) {
  nb::borrow<nb::class_<Tensor>>(nb::type<Tensor>())
      .def("__dlpack__", lend, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
           "dl_device"_a = nb::none(), "copy"_a = nb::none(),
           "Evaluates the tensor and lends its memory, for reading only. Unless `copy` is False,\n"
           "it is copied if it is not contiguous, or if other tensors or pending work read it.")
      .def("__dlpack_device__", device_pair, "DLPack's numbers for the tensor's device.");
  module.def("from_dlpack", import_array, nb::arg(), nb::kw_only(), "device"_a = nb::none(),
             "copy"_a = nb::none(),
             "A tensor on another library's memory, which must not change while frit may read it.\n"
             "`copy=True` copies it now, and `copy=False` refuses whatever would need a copy.");
}

}  // namespace frit::python
