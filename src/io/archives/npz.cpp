// A zip archive of npy files, each named after its tensor.

#include <zip.h>

#include <algorithm>
#include <array>
#include <deque>
#include <exception>
#include <memory>

#include "io/archives/archives.hpp"
#include "io/archives/json.hpp"
#include "io/elements.hpp"
#include "io/npy.hpp"

namespace frit::io {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

constexpr std::string_view kEnding = ".npy";
/// No deflated data grows more than this.
constexpr std::uint64_t kMostInflation = 1032;

[[noreturn]] void fail_with(zip_error_t* error) {
  const std::string cause = zip_error_strerror(error);
  if (zip_error_system_type(error) == ZIP_ET_SYS && zip_error_code_system(error) != 0)
    fail<OSError>("{}.", cause);
  if (zip_error_code_zip(error) == ZIP_ER_MEMORY) fail<MemoryError>("{}.", cause);
  fail<ValueError>("the zip archive is damaged or truncated ({}).", cause);
}

struct ZipError : zip_error_t {
  ZipError() : zip_error_t{} { zip_error_init(this); }
  ~ZipError() { zip_error_fini(this); }
  ZipError(const ZipError&) = delete;
  ZipError& operator=(const ZipError&) = delete;
};

/// Takes over the source. If that is null, `error` says why.
Archive open_archive(zip_source_t* source, int flags, ZipError& error) {
  zip_t* const archive = source == nullptr ? nullptr : zip_open_from_source(source, flags, &error);
  if (archive != nullptr) return {archive, zip_discard};
  zip_source_free(source);
  fail_with(&error);
}

Archive open_to_read(const platform::InputFile& file) {
  ZipError error;
  std::FILE* const stream = file.open_stream();
  zip_source_t* const source = zip_source_filep_create(stream, 0, -1, &error);
  if (source == nullptr) std::fclose(stream);
  return open_archive(source, 0, error);
}

Tensor read_member(zip_t* archive, const zip_stat_t& status) {
  if (status.encryption_method != ZIP_EM_NONE) fail<ValueError>("it is encrypted.");
  const bool is_deflated = status.comp_method == ZIP_CM_DEFLATE;
  if (!is_deflated && status.comp_method != ZIP_CM_STORE)
    fail<ValueError>("it is packed by zip's method {}, and npz is stored or deflated.",
                     status.comp_method);
  if (status.size > status.comp_size * (is_deflated ? kMostInflation : 1))
    fail<ValueError>("it claims {} bytes, which its {} in the archive cannot hold.", status.size,
                     status.comp_size);
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(
      zip_fopen_index(archive, status.index, 0), zip_fclose);
  if (member == nullptr) fail_with(zip_get_error(archive));
  const auto read_some = [&](std::span<std::byte> bytes) {
    constexpr std::size_t kLargest = std::size_t{1} << 30;
    const zip_int64_t count =
        zip_fread(member.get(), bytes.data(), std::min(bytes.size(), kLargest));
    if (count < 0) fail_with(zip_file_get_error(member.get()));
    return static_cast<std::size_t>(count);
  };
  Tensor x = read_npy({status.size, [&](std::span<std::byte> bytes) {
                         for (std::size_t count = 0; !bytes.empty(); bytes = bytes.subspan(count)) {
                           count = read_some(bytes);
                           if (count == 0)
                             fail<ValueError>("it is truncated: it ends before its {} bytes.",
                                              status.size);
                         }
                       }});
  // The checksum is only tested at the end.
  for (std::array<std::byte, 4096> rest{}; read_some(rest) > 0;) {
  }
  return x;
}

/// What archivers add by themselves.
bool is_clutter(std::string_view name) {
  return name.ends_with('/') || name.starts_with("__MACOSX/") || name.ends_with(".DS_Store");
}

std::vector<zip_stat_t> list_members(zip_t* archive, std::uint64_t file_size) {
  std::vector<zip_stat_t> members;
  std::uint64_t unclaimed = file_size;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive, 0); ++index) {
    zip_stat_t status;
    if (zip_stat_index(archive, index, 0, &status) != 0) fail_with(zip_get_error(archive));
    const std::string_view name = status.name;
    if (name.ends_with(".pkl"))
      fail<ValueError>(
          "it holds a Python pickle, as PyTorch's own files do, and frit never reads one. Save the "
          "tensors as safetensors.");
    if (status.comp_size > unclaimed)
      fail<ValueError>("its members claim more than the {} bytes of the file.", file_size);
    unclaimed -= status.comp_size;
    if (!is_clutter(name)) members.push_back(status);
  }
  return members;
}

/// Lets libzip write a new archive to an open file. Given a name, it would write a temporary file
/// of its own, which a killed save would leave behind.
class Destination {
 public:
  explicit Destination(const platform::TemporaryFile& file) : file_(file) {}

  /// The archive must not outlive this.
  Archive open() {
    const auto callback = [](void* self, void* data, zip_uint64_t size, zip_source_cmd_t command) {
      return static_cast<Destination*>(self)->answer(data, size, command);
    };
    return open_archive(zip_source_function_create(callback, this, &error_), ZIP_TRUNCATE, error_);
  }

  /// Writes the archive.
  void close(Archive archive) const {
    if (zip_close(archive.get()) != 0) {
      if (failure_) std::rethrow_exception(failure_);
      fail_with(zip_get_error(archive.get()));
    }
    std::ignore = archive.release();
  }

 private:
  // No exception may pass through libzip.
  zip_int64_t answer(void* data, zip_uint64_t size, zip_source_cmd_t command) try {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_ERROR: return zip_error_to_data(&error_, data, size);
      case ZIP_SOURCE_WRITE:
        file_.write({static_cast<const char*>(data), size});
        return static_cast<zip_int64_t>(size);
      case ZIP_SOURCE_TELL_WRITE: return file_.seek(0, SEEK_CUR);
      case ZIP_SOURCE_SEEK_WRITE: {
        const auto* const seek = static_cast<const zip_source_args_seek_t*>(data);
        file_.seek(seek->offset, seek->whence);
        return 0;
      }
      default: return 0;  // There is nothing to read, and `Replacement` commits or rolls back.
    }
  } catch (...) {
    failure_ = std::current_exception();
    zip_error_set(&error_, ZIP_ER_WRITE, 0);
    return -1;
  }

  const platform::TemporaryFile& file_;
  std::exception_ptr failure_;
  ZipError error_;
};

void add_member(zip_t* archive, const std::string& name,
                const std::array<std::string_view, 2>& parts, bool compress) {
  constexpr std::size_t kLongestName = 65535 - kEnding.size();
  constexpr zip_uint16_t kFirstDay = 1 << 5 | 1;  // So that equal tensors give equal files.
  constexpr int kUsualLevel = 6;
  if (name.size() > kLongestName || name.find('\0') != std::string::npos ||
      is_clutter(name + ".npy"))
    fail<ValueError>("it cannot be the name of a file in a zip archive.");
  json_string(name, "the name");  // It throws unless the name is UTF-8.
  std::vector<zip_buffer_fragment_t> fragments;
  for (const std::string_view part : parts) {
    if (!part.empty())
      fragments.push_back(
          {reinterpret_cast<zip_uint8_t*>(const_cast<char*>(part.data())), part.size()});
  }
  zip_source_t* source = zip_source_buffer_fragment(archive, fragments.data(), fragments.size(), 0);
  if (source == nullptr) fail_with(zip_get_error(archive));
  const zip_int64_t index =
      zip_file_add(archive, (name + std::string(kEnding)).c_str(), source, ZIP_FL_ENC_UTF_8);
  if (index < 0) zip_source_free(source);
  if (index < 0 || zip_file_set_dostime(archive, index, 0, kFirstDay, 0) != 0 ||
      zip_set_file_compression(archive, index, compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                               compress ? kUsualLevel : 0) != 0)
    fail_with(zip_get_error(archive));
}

}  // namespace

TensorDict read_npz(const platform::InputFile& file) {
  const Archive archive = open_to_read(file);
  TensorDict tensors;
  for (const zip_stat_t& status : list_members(archive.get(), file.size())) {
    std::string_view name = status.name;
    if (name.ends_with(kEnding)) name.remove_suffix(kEnding.size());
    if (tensors.contains(name)) fail<ValueError>("it has two tensors named {}.", in_quotes(name));
    tensors.set(std::string(name),
                within("member", status.name, [&] { return read_member(archive.get(), status); }));
  }
  return tensors;
}

void write_npz(const std::filesystem::path& path, const TensorDict& tensors, bool compress) {
  platform::Replacement file(path);
  if (tensors.empty()) {  // libzip would delete an empty archive, which is only its closing record.
    file.write(std::string("PK\5\6").append(18, '\0'));
    return file.commit();
  }
  std::deque<std::pair<std::string, Elements>> members;  // They are only read by zip_close.
  Destination destination(file.temporary());
  Archive archive = destination.open();
  for (const TensorDict::Entry& entry : tensors) {
    within("tensor", entry.first, [&] {
      const auto& [name, x] = entry;
      if (tensors.quantized(name) != nullptr)
        fail<TypeError>("npz has no quantised tensors. Use GGUF or safetensors, or dequantize it.");
      const auto& [preamble, elements] =
          members.emplace_back(npy_preamble(x.dtype(), x.shape()), x);
      add_member(archive.get(), name, {preamble, elements.bytes()}, compress);
    });
  }
  destination.close(std::move(archive));
  file.commit();
}

}  // namespace frit::io
