// A profile as a table, and as a trace.

#include "frit/profile.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "io/errors.hpp"
#include "platform/file.hpp"

namespace frit {
namespace {

std::string as_json(std::string_view text) {
  std::string quoted = "\"";
  for (const char each : text) {
    const auto code = static_cast<unsigned char>(each);
    const bool is_plain = code >= ' ' && each != '"' && each != '\\';
    quoted += is_plain ? std::string(1, each) : fmt::format("\\u{:04x}", code);
  }
  return quoted + '"';
}

/// Each once, with how often it comes: "2 multiply, exp".
std::string summarise(const std::vector<std::string>& ops) {
  std::vector<std::string> parts;
  for (auto op = ops.begin(); op != ops.end(); ++op) {
    if (std::find(ops.begin(), op, *op) != op) continue;
    const auto count = std::ranges::count(ops, *op);
    parts.push_back(count == 1 ? *op : fmt::format("{} {}", count, *op));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace

std::string to_string(const Profile& profile) {
  const std::vector<KernelProfile> kernels = profile.kernels();
  if (kernels.empty()) return "Nothing was launched. Evaluate the work while the profile runs.\n";
  double total = 0;
  for (const KernelProfile& kernel : kernels) total += kernel.seconds;
  std::string text = " share   total ms    calls   us per call     GB/s  kernel\n";
  for (const KernelProfile& kernel : kernels) {
    text += fmt::format("{:5.1f}% {:10.3f} {:8} {:13.1f} {:8.1f}  {}",
                        total > 0 ? 100 * kernel.seconds / total : 0, kernel.seconds * 1e3,
                        kernel.calls, kernel.seconds * 1e6 / static_cast<double>(kernel.calls),
                        kernel.bytes_per_second() * 1e-9, kernel.name);
    if (kernel.device.kind() != "cpu") text += " on " + to_string(kernel.device);
    text += kernel.ops.empty() ? "\n" : ": " + summarise(kernel.ops) + "\n";
  }
  const auto [recording, planning, compiling] = profile.host();
  return text +
         fmt::format(
             "outside kernels: recording {:.3f} ms, planning {:.3f} ms, compiling {:.3f} ms\n",
             recording * 1e3, planning * 1e3, compiling * 1e3);
}

void Profile::save_trace(const std::filesystem::path& path) const {
  constexpr std::size_t kBytesPerWrite = 1 << 20;
  std::vector<Event> events;
  std::vector<std::string> fields;
  for (const KernelProfile& kernel : read(&events)) {
    fields.push_back(fmt::format(R"("name":{},"cat":{},"args":{{"ops":{},"bytes":{}}})",
                                 as_json(kernel.name), as_json(to_string(kernel.device)),
                                 as_json(summarise(kernel.ops)), kernel.bytes / kernel.calls));
  }
  io::within("save_trace:", path.string(), [&] {
    const platform::Replacement file(path);
    std::string text = R"({"displayTimeUnit":"ns","traceEvents":[)";
    for (const Event& event : events) {
      text +=
          fmt::format("{}\n{{\"ph\":\"X\",\"pid\":0,\"tid\":{},\"ts\":{:.3f},\"dur\":{:.3f},{}}}",
                      &event == events.data() ? "" : ",", event.thread, event.start * 1e6,
                      event.seconds * 1e6, fields[event.kernel]);
      if (text.size() >= kBytesPerWrite) file.write(std::exchange(text, {}));
    }
    file.write(text + "\n]}\n");
    file.commit();
  });
}

}  // namespace frit
