#include "frit/profile.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/files.hpp"
#include "interpreter/gil.hpp"

namespace frit::python {

void bind_profile(nb::module_& module) {
  nb::class_<KernelProfile>(module, "KernelProfile", nb::is_final(),
                            "The calls of one kernel, or of one library function, at one size.")
      .def_ro("name", &KernelProfile::name, "Its sort and size, for people to read.")
      .def_ro("ops", &KernelProfile::ops, "The operations that it computes, in order.")
      .def_ro("device", &KernelProfile::device, "Where it ran.")
      .def_ro("calls", &KernelProfile::calls, "How often it ran.")
      .def_ro("seconds", &KernelProfile::seconds, "The time of all the calls together.")
      .def_ro("bytes", &KernelProfile::bytes, "Read and written, by all the calls together.")
      .def_prop_ro("bytes_per_second", &KernelProfile::bytes_per_second,
                   "How fast it moved those bytes.")
      .def("__repr__", [](const KernelProfile& kernel) {
        return nb::str("KernelProfile(name={!r}, ops={!r}, calls={}, seconds={:.3g}, bytes={})")
            .format(kernel.name, kernel.ops, kernel.calls, kernel.seconds, kernel.bytes);
      });
  nb::class_<HostProfile>(module, "HostProfile", nb::is_final(),
                          "The time outside kernels, in seconds.")
      .def_ro("recording", &HostProfile::recording,
              "What the thread that began the profile spent in ops, and in its own code.")
      .def_ro("planning", &HostProfile::planning,
              "Walking graphs, making or finding their plans, and allocating results.")
      .def_ro("compiling", &HostProfile::compiling,
              "Making kernels. On the CPU, most of it passes on a thread of its own.")
      .def("__repr__", [](const HostProfile& host) {
        return fmt::format("HostProfile(recording={:.3g}, planning={:.3g}, compiling={:.3g})",
                           host.recording, host.planning, host.compiling);
      });
  nb::class_<Profile>(module, "Profile", nb::is_final(),
                      "The launches of all threads since `profile()`. It prints as a table.")
      .def("stop", &Profile::stop, "Ends the recording, as leaving its `with` does.")
      .def_prop_ro("kernels", &Profile::kernels, nb::rv_policy::move,
                   "The one that took longest comes first.")
      .def_prop_ro("host", &Profile::host, nb::rv_policy::move, "Where the rest of the time went.")
      .def(
          "save_trace",
          [](const Profile& self, PathLike path) {
            const std::filesystem::path target = to_path("save_trace", path);
            without_gil([&] { self.save_trace(target); });
          },
          nb::arg("path"),
          "Writes the first million launches in Chrome's trace format, which Perfetto reads too.")
      .def("__repr__", [](const Profile& self) { return to_string(self); })
      .def(
          "__enter__", [](const nb::handle self) { return self; },
          nb::sig("def __enter__(self) -> Profile"))
      .def(
          "__exit__", [](Profile& self, const nb::args&) { self.stop(); },
          nb::sig("def __exit__(self, *exception: object) -> None"));
  module.def("profile", profile,
             "Starts timing each launch: `with frit.profile() as p:`, and then `print(p)`.\n"
             "Work runs when it is evaluated, so evaluate it before the profile stops.");
}

}  // namespace frit::python
