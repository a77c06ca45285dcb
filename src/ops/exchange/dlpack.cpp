#include "frit/dlpack.hpp"

#include <algorithm>

#include "frit/evaluation.hpp"
#include "frit/memory.hpp"
#include "frit/rearranging.hpp"
#include "internal/mutation.hpp"
#include "ops/exchange/dlpack_structs.hpp"
#include "tensor/history.hpp"
#include "tensor/internals.hpp"

namespace frit {
namespace {

using dlpack::ElementType;
using tensor::node_of;

ElementType type_of(DType dtype) {
  const std::uint8_t code = dtype == bool_             ? ElementType::kBool
                            : dtype == bfloat16        ? ElementType::kBfloat
                            : is_complex(dtype)        ? ElementType::kComplex
                            : is_floating(dtype)       ? ElementType::kFloat
                            : is_signed_integer(dtype) ? ElementType::kSigned
                                                       : ElementType::kUnsigned;
  return {code, static_cast<std::uint8_t>(bit_width(dtype)), 1};
}

DType dtype_for(ElementType type) {
  const auto found = std::ranges::find(all_dtypes(), type, type_of);
  if (found != all_dtypes().end()) return *found;
  fail<TypeError>(
      "from_dlpack: frit has no dtype for DLPack's type code {} with {} bits and {} lanes. Convert "
      "the array to one that it has, such as float32, first.",
      type.code, type.bits, type.lanes);
}

Tensor computed_copy(const Tensor& x, Device device) {
  const Tensor plain = tensor::detached(x);
  Tensor copy = device == x.device() ? frit::copy(plain) : plain.to_device(device);
  eval(copy);
  return copy;
}

/// Deleters cannot fail, and at exit the driver may be gone.
void ignoring_faults(const auto& wait) noexcept {
  try {
    wait();
  } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch)
  }
}

/// Whether a write to a computed tensor's memory would be seen only by this handle and by other
/// consumers. It matters because PyTorch ignores the read-only flag.
bool is_sole_reader(const Tensor& x) {
  const runtime::Buffer& buffer = *node_of(x).storage().buffer;
  return node_of(x).references() == 1 && buffer.references() == 1 + buffer.loans;
}

/// All that a consumer's pointer keeps alive.
template <typename Managed>
class Loan {
 public:
  Loan(const Tensor& x, std::intptr_t stream)
      : device_(node_of(x).device),
        buffer_(node_of(x).storage().buffer),
        shape_(x.shape()),
        strides_(tensor::strides_for_others(node_of(x))),
        stream_(stream) {
    device_.order_before(stream);
    managed.array = {x.size() == 0 ? nullptr : node_of(x).data(),
                     dlpack_device(x.device()),
                     static_cast<std::int32_t>(x.ndim()),
                     type_of(x.dtype()),
                     shape_.data(),
                     strides_.data(),
                     0};
    managed.context = this;
    managed.deleter = [](Managed* own) { delete static_cast<Loan*>(own->context); };
    ++buffer_->loans;
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  // The consumer's work may still be queued when frit reuses the block.
  ~Loan() {
    ignoring_faults([&] { device_.order_after(stream_); });
    ++buffer_->version;
    --buffer_->loans;
  }

  Managed managed{};

 private:
  runtime::Device& device_;
  Ref<runtime::Buffer> buffer_;
  Shape shape_;
  Strides strides_;
  std::intptr_t stream_;
};

/// What to lend, and whether that is a copy.
std::pair<Tensor, bool> prepare_loan(const Tensor& x, const ToDLPackOptions& options) {
  internal::check_exportable("to_dlpack", x);
  const Device device = options.device.value_or(x.device());
  if (device.kind() != "cpu" && device.kind() != "cuda") {
    fail<BufferError>("to_dlpack: the memory of {} cannot be lent. Ask for the CPU as the device.",
                      device);
  }
  if (device.kind() == "cuda" && (options.stream == 0 || options.stream < -1))
    fail<ValueError>("to_dlpack: {} names no stream. The legacy default stream is 1.",
                     options.stream);
  if (device != x.device() && options.copy == false) {
    fail<BufferError>("to_dlpack: moving from {} to {} needs a copy, but copy is false.",
                      x.device(), device);
  }
  eval(x);
  const Strides* strides = node_of(x).storage().strides.get();
  if (options.copy.value_or(device != x.device() || strides != nullptr || !is_sole_reader(x)))
    return {computed_copy(x, device), true};
  // PyTorch aborts on those.
  if (strides != nullptr &&
      std::ranges::any_of(*strides, [](std::int64_t each) { return each < 0; }))
    fail<BufferError>("to_dlpack: a tensor with negative strides needs a copy, but copy is false.");
  return {x, false};
}

/// An array borrowed from its producer, whose deleter runs when this is destroyed.
struct Borrowing {
  const dlpack::Array* array = nullptr;
  std::uint32_t major = dlpack::kMajorVersion;
  std::shared_ptr<void> managed{};
};

template <typename Managed>
std::shared_ptr<Borrowing> borrow(Managed* managed) {
  if (managed == nullptr) fail<ValueError>("from_dlpack: the pointer is null.");
  const std::shared_ptr<Managed> owner(managed, [](Managed* own) {
    if (own->deleter != nullptr) own->deleter(own);
  });
  return std::make_shared<Borrowing>(Borrowing{.array = &managed->array, .managed = owner});
}

Memory describe(const dlpack::Array& array) {
  if (array.rank < 0 || std::cmp_greater(array.rank, kMaxRank))
    fail<ValueError>("from_dlpack: the array has {} axes; the limit is {}.", array.rank, kMaxRank);
  Memory memory{.dtype = dtype_for(array.type),
                .shape = Shape(array.shape, array.shape + array.rank)};
  if (array.data != nullptr)
    memory.data = static_cast<const std::byte*>(array.data) + array.byte_offset;
  if (array.strides != nullptr) memory.strides = Strides(array.strides, array.strides + array.rank);
  return memory;
}

}  // namespace

void internal::check_exportable(std::string_view op, const Tensor& x) {
  if ((tensor::reasons_of(x).levels & ~tensor::kLoopLevel) == 0) return;
  fail<BufferError>(
      "{}: this tensor is being differentiated, and its gradient cannot flow through another "
      "library's array. Export stop_gradient(x), or export it within no_grad.",
      op);
}

DLPackDevice dlpack_device(Device device) {
  const std::string_view kind = device.kind();
  return {kind == "cpu"      ? dlpack::kCpu
          : kind == "cuda"   ? dlpack::kCuda
          : kind == "opencl" ? dlpack::kOpenCl
                             : dlpack::kMetal,
          device.index()};
}

Device device_from_dlpack(DLPackDevice device) {
  if (device.type == dlpack::kCpu || device.type == dlpack::kPinned) return "cpu";
  if (device.type == dlpack::kCuda || device.type == dlpack::kManaged)
    return fmt::format("cuda:{}", device.id);
  fail<BufferError>(
      "DLPack: frit shares memory on the CPU and on CUDA devices, not on a device of type {}. Move "
      "the array to the CPU first.",
      device.type);
}

std::intptr_t cuda_stream(Device device) {
  if (device.kind() != "cuda") fail<ValueError>("cuda_stream: {} is no CUDA device.", device);
  return tensor::Internals::inside(device).stream();
}

DLManagedTensorVersioned* to_dlpack(const Tensor& x, const ToDLPackOptions& options) {
  const auto [lent, is_copy] = prepare_loan(x, options);
  dlpack::Versioned& managed = (new Loan<dlpack::Versioned>(lent, options.stream))->managed;
  managed.major = dlpack::kMajorVersion;
  managed.flags = is_copy ? dlpack::kCopied : dlpack::kReadOnly;
  return reinterpret_cast<DLManagedTensorVersioned*>(&managed);
}

DLManagedTensor* to_legacy_dlpack(const Tensor& x, const ToDLPackOptions& options) {
  return reinterpret_cast<DLManagedTensor*>(
      &(new Loan<dlpack::Legacy>(prepare_loan(x, options).first, options.stream))->managed);
}

std::shared_ptr<const void> detail::take_over(DLManagedTensorVersioned* managed) {
  auto* const own = reinterpret_cast<dlpack::Versioned*>(managed);
  const std::shared_ptr<Borrowing> borrowing = borrow(own);
  borrowing->major = own->major;
  return borrowing;
}

std::shared_ptr<const void> detail::take_over(DLManagedTensor* managed) {
  return borrow(reinterpret_cast<dlpack::Legacy*>(managed));
}

Tensor detail::from_taken_over(const std::shared_ptr<const void>& owner,
                               const FromDLPackOptions& options) {
  const auto& [array, major, managed] = *static_cast<const Borrowing*>(owner.get());
  if (major != dlpack::kMajorVersion)
    fail<BufferError>("from_dlpack: the array is of DLPack {}, and frit reads DLPack 1.", major);
  const Device source = device_from_dlpack(array->device);
  const Device target = options.device.value_or(source);
  runtime::Device& device = tensor::Internals::inside(source);
  Memory memory = describe(*array);
  const bool is_aligned = to_bits(memory.data) % size_of(real_of(memory.dtype)) == 0;
  if (options.copy == false && (target != source || !is_aligned)) {
    fail<BufferError>("from_dlpack: {} needs a copy, but copy is false.",
                      is_aligned ? "moving to another device" : "a misaligned array");
  }
  if (device.is_host() && (options.copy == true || !is_aligned))
    return copy_from(memory).to_device(target);
  // frit's own work on it may still be queued when the last tensor goes.
  memory.owner = {owner.get(), [owner, &device](const void*) {
                    ignoring_faults([&] { device.synchronize(); });
                  }};
  Tensor shared = tensor::share_on("from_dlpack", device, memory);
  if (options.copy != true && target == source) return shared;
  Tensor copy = computed_copy(shared, target);
  device.synchronize();
  return copy;
}

Tensor from_dlpack(DLManagedTensorVersioned* managed, const FromDLPackOptions& options) {
  return detail::from_taken_over(detail::take_over(managed), options);
}

Tensor from_dlpack(DLManagedTensor* managed, const FromDLPackOptions& options) {
  return detail::from_taken_over(detail::take_over(managed), options);
}

}  // namespace frit
