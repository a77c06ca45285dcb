// Stands in for the convolutions of cuDNN's graph interface. It recommends engines that must not be
// used, and takes every liberty with precision that their notes declare.

#include <algorithm>
#include <cstring>
#include <map>

#include "emulation/cuda/elements.hpp"
#include "emulation/cuda/machine.hpp"

namespace frit::emulation::cuda {
namespace {

enum Status : int {
  kOk = 0,
  kNoHandle = 1001,
  kBadParameter = 2000,
  kMisalignedPointer = 2003,
  kUnsupported = 3000,
  kWrongArchitecture = 3007,
  kAllocationFailed = 4004,
  kExecutionFailed = 5000,
};

constexpr int kCudnnBfloat16 = 9, kCrossCorrelation = 1;
constexpr std::int64_t kWorkspaceBytes = 1000;

enum Kind : int {
  kConvolution = 1,
  kEngine,
  kConfiguration,
  kHeuristic,
  kPlan,
  kForward = 10,
  kBackwardFilter,
  kBackwardData,
  kGraph = 15,
  kPack,
  kTensor
};

/// In the order in which they are recommended. Only the last two will do.
enum Engine : int {
  kRefused,
  kTransformed,
  kIrreproducible,
  kNarrowing,
  kCompiled,
  kGreedy,
  kFailing,
  kOnTensorCores,
  kSound,
  kEngines
};

std::vector<int> numerical_notes(int engine) {
  switch (engine) {
    case kTransformed: return {5, 6};
    case kIrreproducible: return {9, 4};
    case kNarrowing: return {2};
    case kOnTensorCores: return {0};
    default: return {9};
  }
}

struct Handle {
  Gpu* gpu;
  Stream* stream;
};

struct Descriptor {
  int kind;
  bool is_final = false;
  /// By name: the type, and the elements as 64-bit words.
  std::map<int, std::pair<int, std::vector<std::int64_t>>> attributes{};
  /// For an engine and its configuration, which cuDNN fills in. The latter has its graph too.
  int engine = kEngines;
  const void* graph = nullptr;
};

template <typename Object>
std::map<const void*, std::unique_ptr<Object>>& all() {
  static auto* const objects = new std::map<const void*, std::unique_ptr<Object>>;
  return *objects;
}

void require(bool holds, Status failure) {
  if (!holds) throw Status{failure};
}

Status serve(const std::function<void()>& body) {
  const std::lock_guard lock(machine().mutex);
  try {
    body();
    return kOk;
  } catch (const Status& failure) {
    return failure;
  } catch (const Result&) {
    return kExecutionFailed;
  }
}

template <typename Object>
void* add(Object object) {
  auto owner = std::make_unique<Object>(std::move(object));
  void* handle = owner.get();
  all<Object>()[handle] = std::move(owner);
  return handle;
}

Handle& handle_of(const void* handle) {
  require(all<Handle>().contains(handle), kNoHandle);
  Handle& own = *all<Handle>()[handle];
  require(own.gpu == &current_gpu(), kExecutionFailed);
  return own;
}

Descriptor& descriptor_of(const void* handle) {
  require(all<Descriptor>().contains(handle), kBadParameter);
  return *all<Descriptor>()[handle];
}

enum Type : int {
  kHandle,
  kDataType,
  kInt64 = 3,
  kFloat,
  kDouble,
  kPointer,
  kMode,
  kDescriptor = 15
};

const std::vector<std::int64_t>& words(const Descriptor& own, int name, int type) {
  require(own.attributes.contains(name) && own.attributes.at(name).first == type, kBadParameter);
  return own.attributes.at(name).second;
}

const void* pointer(const Descriptor& own, int name, int type) {
  return std::bit_cast<const void*>(words(own, name, type).at(0));
}

/// A finished descriptor that is still alive.
const Descriptor& linked(const Descriptor& own, int name) {
  const Descriptor& other = descriptor_of(pointer(own, name, kDescriptor));
  require(other.is_final, kBadParameter);
  return other;
}

int element_type(std::int64_t type) {
  require((type >= 0 && type <= kFloat16) || type == kCudnnBfloat16, kBadParameter);
  return type == kCudnnBfloat16 ? kBfloat16 : static_cast<int>(type);
}

struct Array {
  explicit Array(const Descriptor& own)
      : type(element_type(words(own, 901, kDataType)[0])),
        id(words(own, 906, kInt64)[0]),
        alignment(words(own, 900, kInt64)[0]),
        extents(words(own, 902, kInt64)),
        strides(words(own, 903, kInt64)) {
    require(own.kind == kTensor && extents.size() == 4 && strides.size() == 4 &&
                std::ranges::min(extents) > 0 && std::ranges::min(strides) > 0,
            kBadParameter);
  }

  /// Where the element with that row-major position lies.
  std::int64_t place_of(std::int64_t position) const {
    std::int64_t place = 0;
    for (std::size_t axis = 4; axis-- > 0; position /= extents[axis])
      place += position % extents[axis] * strides[axis];
    return place;
  }
  std::int64_t size() const { return extents[0] * extents[1] * extents[2] * extents[3]; }

  int type;
  std::int64_t id, alignment;
  std::vector<std::int64_t> extents, strides;
};

/// The places of the three tensors in the arrays below.
enum Role : std::size_t { kX, kW, kY };

/// A convolution whose descriptors agree.
struct Problem {
  /// An operation's attributes are alpha, beta, the convolution, w, x and y.
  static int first_name(int kind) {
    return kind == kForward ? 700 : kind == kBackwardData ? 706 : 712;
  }

  explicit Problem(const Descriptor& graph) : Problem(graph, linked(graph, 801)) {}
  Problem(const Descriptor& graph, const Descriptor& operation)
      : handle(handle_of(pointer(graph, 800, kHandle))),
        result(operation.kind == kForward        ? kY
               : operation.kind == kBackwardData ? kX
                                                 : kW),
        tensors{Array(linked(operation, first_name(operation.kind) + 4)),
                Array(linked(operation, first_name(operation.kind) + 3)),
                Array(linked(operation, first_name(operation.kind) + 5))},
        type(tensors[kX].type) {
    const int first = first_name(operation.kind);
    const Descriptor& windows = linked(operation, first + 2);
    const int sums = type == kFloat64 ? kFloat64 : kFloat32;
    const auto factor = [&](int name) {
      const std::int64_t word = words(operation, name, sums == kFloat64 ? kDouble : kFloat)[0];
      return load(reinterpret_cast<const std::byte*>(&word), sums);
    };
    dilation = words(windows, 102, kInt64);
    stride = words(windows, 103, kInt64);
    padding = words(windows, 105, kInt64);
    require(words(windows, 100, kDataType)[0] == sums && words(windows, 106, kInt64)[0] == 2 &&
                words(windows, 101, kMode)[0] == kCrossCorrelation &&
                words(windows, 104, kInt64) == padding && factor(first) == 1 &&
                factor(first + 1) == 0,
            kBadParameter);
    check_extents();
    require(type != kBfloat16 || handle.gpu->architecture >= 80, kWrongArchitecture);
  }

  void check_extents() {
    const auto &x = tensors[kX].extents, &w = tensors[kW].extents, &y = tensors[kY].extents;
    groups = x[1] / w[1];
    require(tensors[kW].type == type && tensors[kY].type == type, kBadParameter);
    require(x[0] == y[0] && x[1] == w[1] * groups && y[1] == w[0] && w[0] % groups == 0,
            kBadParameter);
    for (std::size_t i = 0; i < 2; ++i) {
      const std::int64_t spare = x[2 + i] + 2 * padding[i] - (w[2 + i] - 1) * dilation[i] - 1;
      require(spare >= 0 && y[2 + i] == spare / stride[i] + 1, kBadParameter);
    }
  }

  /// Calls `visit` with the row-major positions in x, w and y of each term.
  void for_each_term(const auto& visit) const {
    const auto &x = tensors[kX].extents, &w = tensors[kW].extents, &y = tensors[kY].extents;
    const std::int64_t taps = w[1] * w[2] * w[3];
    for (std::int64_t at = 0; at < tensors[kY].size(); ++at) {
      const std::int64_t plane = at / (y[2] * y[3]), filter = plane % y[1];
      const std::int64_t first_plane = plane / y[1] * x[1] + filter / (y[1] / groups) * w[1];
      for (std::int64_t tap = 0; tap < taps; ++tap) {
        const std::int64_t row =
            at / y[3] % y[2] * stride[0] + tap / w[3] % w[2] * dilation[0] - padding[0];
        const std::int64_t column = at % y[3] * stride[1] + tap % w[3] * dilation[1] - padding[1];
        if (row < 0 || row >= x[2] || column < 0 || column >= x[3]) continue;
        visit(std::array{((first_plane + tap / (w[2] * w[3])) * x[2] + row) * x[3] + column,
                         filter * taps + tap, at});
      }
    }
  }

  void compute(const std::array<Address, 3>& addresses, bool in_tf32) const {
    const std::int64_t size = size_of(type);
    std::array<std::byte*, 3> data{};
    for (const Role role : {kX, kW, kY})
      data[role] =
          handle.gpu->locate(addresses[role], tensors[role].size() * size, kIllegalAddress);
    std::vector<double> sums(tensors[result].size());
    for_each_term([&](const std::array<std::int64_t, 3>& at) {
      double term = 1;
      for (const Role role : {kX, kW, kY}) {
        if (role == result) continue;
        const std::byte* place = data[role] + tensors[role].place_of(at[role]) * size;
        term *= in_tf32 ? shorten(read<float>(place), 13) : load(place, type);
      }
      sums[at[result]] += term;
    });
    for (std::int64_t i = 0; i < std::ssize(sums); ++i)
      store(data[result] + tensors[result].place_of(i) * size, type, sums[i]);
  }

  Handle handle;
  Role result;
  std::array<Array, 3> tensors;
  int type;
  std::vector<std::int64_t> dilation, stride, padding;
  std::int64_t groups = 1;
};

/// Fills in the caller's configurations, and returns how many there are.
std::int64_t rank(const Descriptor& heuristic, std::int64_t room, void* const* configurations) {
  const std::int64_t count = machine().lacks_sound_engine ? kFailing : kEngines;
  for (int engine = 0; engine < std::min(room, count); ++engine) {
    Descriptor& own = descriptor_of(configurations[engine]);
    require(own.kind == kConfiguration, kBadParameter);
    own = {kConfiguration, true, {}, engine, pointer(heuristic, 201, kDescriptor)};
  }
  return count;
}

template <typename Value>
std::int64_t give(const std::vector<Value>& values, std::int64_t room, void* out) {
  std::copy_n(values.begin(), std::min(room, std::ssize(values)), static_cast<Value*>(out));
  return std::ssize(values);
}

std::int64_t get(const Descriptor& own, int name, int type, std::int64_t room, void* out) {
  const auto asks = [&](int kind, int its_name, int its_type) {
    return own.is_final && own.kind == kind && name == its_name && type == its_type;
  };
  if (asks(kHeuristic, 202, kDescriptor)) return rank(own, room, static_cast<void**>(out));
  if (asks(kEngine, 1303, 11)) return give(numerical_notes(own.engine), room, out);
  if (asks(kEngine, 1305, 19))
    return give(own.engine == kCompiled ? std::vector{3, 0} : std::vector<int>(), room, out);
  if (asks(kPlan, 402, kInt64)) {
    const bool is_greedy = linked(own, 401).engine == kGreedy;
    return give(std::vector{is_greedy ? std::int64_t{1} << 36 : kWorkspaceBytes}, room, out);
  }
  require(asks(kConfiguration, 300, kDescriptor) && room == 1, kBadParameter);
  Descriptor& engine = descriptor_of(*static_cast<void**>(out));
  require(engine.kind == kEngine, kBadParameter);
  engine = {kEngine, true, {}, own.engine};
  return 1;
}

void execute(const Descriptor& plan, const Descriptor& pack) {
  require(plan.kind == kPlan && plan.is_final && pack.kind == kPack && pack.is_final,
          kBadParameter);
  const Descriptor& configuration = linked(plan, 401);
  const Problem problem(descriptor_of(configuration.graph));
  require(configuration.engine != kFailing, kUnsupported);
  if (configuration.engine < kOnTensorCores) std::abort();
  const std::vector<std::int64_t>& ids = words(pack, 1000, kInt64);
  std::array<Address, 3> addresses{};
  for (const Role role : {kX, kW, kY}) {
    const auto place = std::ranges::find(ids, problem.tensors[role].id) - ids.begin();
    addresses[role] = words(pack, 1001, kPointer).at(place);
    require(addresses[role] % problem.tensors[role].alignment == 0, kMisalignedPointer);
  }
  require(machine().convolution_failure == kOk, static_cast<Status>(machine().convolution_failure));
  ++machine().convolutions;
  const Address workspace = words(pack, 1003, kPointer)[0];
  const bool in_tf32 = problem.type == kFloat32 && configuration.engine == kOnTensorCores;
  problem.handle.stream->enqueue([=] {
    std::memset(problem.handle.gpu->locate(workspace, kWorkspaceBytes, kIllegalAddress), 0xff,
                kWorkspaceBytes);
    problem.compute(addresses, in_tf32);
  });
}

}  // namespace

extern "C" {

const char* cudnnGetErrorString(int status) {
  switch (status) {
    case kOk: return "CUDNN_STATUS_SUCCESS";
    case kNoHandle: return "CUDNN_STATUS_NOT_INITIALIZED";
    case kBadParameter: return "CUDNN_STATUS_BAD_PARAM";
    case kMisalignedPointer: return "CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER";
    case kUnsupported: return "CUDNN_STATUS_NOT_SUPPORTED";
    case kWrongArchitecture: return "CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH";
    case kAllocationFailed: return "CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED";
    case kExecutionFailed: return "CUDNN_STATUS_EXECUTION_FAILED";
    default: return "CUDNN_UNKNOWN_STATUS";
  }
}

int cudnnCreate(void** handle) {
  return serve([&] {
    require(!machine().cudnn_cannot_start, kNoHandle);
    *handle = add(Handle{&current_gpu(), &current_gpu().default_stream});
  });
}

int cudnnSetStream(void* handle, void* stream) {
  return serve([&] { handle_of(handle).stream = &current_gpu().stream(stream); });
}

int cudnnBackendCreateDescriptor(int kind, void** handle) {
  return serve([&] { *handle = add(Descriptor{kind}); });
}

int cudnnBackendDestroyDescriptor(void* handle) {
  return serve([&] { all<Descriptor>().erase(&descriptor_of(handle)); });
}

int cudnnBackendSetAttribute(void* handle, int name, int type, std::int64_t count,
                             const void* values) {
  return serve([&] {
    Descriptor& own = descriptor_of(handle);
    require(!own.is_final, kBadParameter);
    const bool is_wide = type == kHandle || type == kInt64 || type == kDouble || type == kPointer ||
                         type == kDescriptor;
    const std::int64_t bytes = is_wide ? 8 : 4;
    std::vector<std::int64_t> elements(count);
    for (std::int64_t i = 0; i < count; ++i)
      std::memcpy(&elements[i], static_cast<const std::byte*>(values) + i * bytes, bytes);
    own.attributes[name] = {type, elements};
  });
}

int cudnnBackendGetAttribute(void* handle, int name, int type, std::int64_t room,
                             std::int64_t* count, void* values) {
  return serve([&] { *count = get(descriptor_of(handle), name, type, room, values); });
}

int cudnnBackendFinalize(void* handle) {
  return serve([&] {
    Descriptor& own = descriptor_of(handle);
    if (own.kind == kGraph) const Problem checked(own);
    if (own.kind == kPlan) require(linked(own, 401).engine != kRefused, kUnsupported);
    own.is_final = true;
  });
}

int cudnnBackendExecute(void* handle, void* plan, void* pack) {
  return serve([&] {
    handle_of(handle);
    execute(descriptor_of(plan), descriptor_of(pack));
  });
}

}  // extern "C"
}  // namespace frit::emulation::cuda
