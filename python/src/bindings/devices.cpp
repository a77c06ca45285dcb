#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <new>
#include <optional>

#include "conversion/arguments.hpp"
#include "frit/device.hpp"
#include "internal/hooks.hpp"
#include "interpreter/gil.hpp"

namespace frit::python {
namespace {

void bind_class(nb::module_& module) {
  nb::class_<Device>(module, "Device", nb::is_final(),
                     "The CPU or one GPU. Wherever a device is wanted, its name will do.")
      .def(
          "__init__",
          [](Device* self, DeviceLike name) { new (self) Device(to_device("Device", name)); },
          "The device called \"cpu\", \"cuda:1\", \"opencl:0\" or \"metal:0\". A kind alone means\n"
          "its number 0. If this machine has no such device, the error says why.")
      .def_prop_ro("kind", &Device::kind, "One of cpu, cuda, opencl and metal.")
      .def_prop_ro("index", &Device::index, "Its number among the devices of its kind.")
      .def_prop_ro("has_float64", &Device::has_float64,
                   "Whether it can hold float64 and complex128. Every device holds all other "
                   "dtypes.")
      .def("__eq__", std::equal_to<Device>(), nb::is_operator(),
           nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__hash__", [](Device device) { return nb::hash(nb::cast(to_string(device))); })
      .def("__str__", [](Device device) { return to_string(device); })
      .def("__repr__", [](Device device) { return "frit.Device('" + to_string(device) + "')"; })
      .def(
          "__reduce__",
          [](Device device) {
            return nb::make_tuple(nb::type<Device>(), nb::make_tuple(to_string(device)));
          },
          nb::sig("def __reduce__(self) -> tuple[type[Device], tuple[str]]"));
}

void wait_for(DeviceLike object) {
  const std::optional<Device> device = to_optional_device("synchronize", object);
  without_gil([&] { device ? synchronize(*device) : synchronize(); });
}

/// The folders of `sys.path`, without the working one.
std::vector<std::string> package_folders() {
  std::vector<std::string> folders;
  for (const nb::handle entry : nb::module_::import_("sys").attr("path")) {
    if (!nb::isinstance<nb::str>(entry)) continue;
    const auto name = nb::borrow<nb::bytes>(checked(PyUnicode_EncodeFSDefault(entry.ptr())));
    if (std::string_view(name.c_str()).starts_with('/')) folders.emplace_back(name.c_str());
  }
  return folders;
}

}  // namespace

void bind_devices(nb::module_& module) {
  frit::internal::set_package_folders(package_folders());
  bind_class(module);
  module.def(
      "devices", [] { return without_gil(devices); },
      "The devices that can be used, the CPU first. `info` says why others are missing.");
  module.def(
      "default_device", [] { return without_gil(default_device); },
      "Where new tensors go unless a device is named: at first the one in FRIT_DEVICE, or the "
      "CPU.");
  module.def(
      "set_default_device",
      [](DeviceLike device) { set_default_device(to_device("set_default_device", device)); },
      "Sets `default_device` for all threads.");
  module.def("synchronize", wait_for, "device"_a = nb::none(),
             "Waits until the device, or every device, has finished all that has been evaluated\n"
             "on it. Reading a value does this by itself, so only timing needs it.");
}

}  // namespace frit::python
