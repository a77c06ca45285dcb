#pragma once

// A plan is all that evaluating one pending graph takes, worked out in advance. Running it only
// fills in addresses and scalar values. It has a slot for each node's memory.

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "fusion/fused_kernel.hpp"

namespace frit::fusion {

/// A kernel, or a matmul of the CPU's engine or a library, with its arguments.
struct BoundLaunch {
  /// The argument is the address of a node's memory, that many bytes on.
  struct Address {
    std::size_t argument;
    NodeId node;
    std::int64_t offset;
  };
  /// The argument is a part of the value of a constant.
  struct Value {
    std::size_t argument;
    NodeId node;
    std::size_t part;
  };

  /// Null for a matmul.
  std::shared_ptr<const CachedKernel> kernel{};
  /// For a matmul. Its arguments are the addresses of the two operands and the result.
  std::optional<runtime::Matmul> matmul{};
  std::vector<Bits> arguments{};
  std::vector<Address> addresses{};
  std::vector<Value> values{};
  /// What it reads and writes, counting each element once.
  std::int64_t bytes = 0;
};

/// `arguments` are the addresses of the two operands and the result.
inline void multiply(runtime::Device& device, const runtime::Matmul& matmul,
                     std::span<const Bits> arguments, const runtime::Epilogue* epilogue = nullptr) {
  const auto address = [&](std::size_t i) { return from_bits<std::byte*>(arguments[i]); };
  device.multiply(matmul, address(0), address(1), address(2), epilogue);
}

/// Work that follows a matmul or a convolution tile by tile, and so finds each tile in cache. It
/// takes that *product* as a matrix whose columns are its last axis.
struct Epilogue {
  struct Operand {
    /// It may be the product, or what is passed on to the second matmul.
    enum class Role : std::uint8_t { kOther, kProduct, kPassed };
    Role role;
    /// How far its base moves for one position.
    std::int64_t size;
  };

  /// How many of the step's last launches it is: a kernel whose last axis is the columns, and then
  /// perhaps a matmul of each row.
  std::size_t launches = 1;
  std::vector<Operand> operands{};
  NodeId product = kNoNode;
  /// The nodes that nothing else needs, which never reach memory.
  std::vector<NodeId> scratch_nodes{};
  /// The part of the step's traffic that this spares.
  std::int64_t spared_bytes = 0;
  bool needs_whole_rows = false;
  /// An output of the product's shape, if there is one, and its bytes for each row.
  NodeId output = kNoNode;
  std::int64_t output_pitch = 0;
  /// Whether the product is computed into that output. Its first stores then miss the cache during
  /// the arithmetic, and the epilogue finds its lines there.
  bool is_in_place = false;
};

/// A view that was asked for, and that shares another node's memory.
struct Alias {
  NodeId view;
  Access access;
};

/// The call of a primitive, or a transfer.
struct Call {
  struct Input {
    runtime::Device* device;
    graph::TensorType type;
    Access access;
  };

  NodeId node = kNoNode;
  bool commits = false;
  std::vector<Input> inputs{};
  std::optional<runtime::Implementation> implementation{};
  /// The constants that it takes by value.
  std::vector<NodeId> numbers{};
};

/// One `x[slice] = value` of a step.
struct Assignment {
  /// A way in which the value reads what may be the base's memory. It counts whole elements.
  struct Read {
    NodeId node;
    Layout layout;
    /// Whether the layout does not tell what is read, as in a gather.
    bool is_anywhere;
  };

  /// The overwrite, where its base is stored, and the value.
  NodeId node, base, source;
  /// Whether the offset is to be taken from the node.
  bool is_moving;
  Shape shape;
  Layout layout;
  std::int64_t element_size;
  std::vector<Read> reads{};
  /// For a moving one, launches that go by way of scratch memory. They are not `prepared`.
  std::vector<BoundLaunch> staged{};

  /// Whether an element may be read after another point has overwritten it. The read's node begins
  /// so many elements after the place from which `layout` counts.
  bool collides(const Read& read, std::int64_t distance) const;
};

struct Step {
  struct Output {
    NodeId node;
    std::int64_t bytes;
    /// False for a result that only this plan uses.
    bool commits;
    /// Whether nothing later in the plan needs it.
    bool is_final = false;
  };

  /// That of its first root.
  graph::Kind kind = graph::Kind::kMap;
  /// Where its outputs are.
  runtime::Device* device = nullptr;
  std::vector<Output> outputs{};
  std::vector<BoundLaunch> launches{};
  /// Whether those all run one kernel, in any order, each for outputs of its own.
  bool is_batch = false;
  /// For an update, how many of those copy its base. Each of the others may be an assignment.
  std::size_t copies = 0;
  std::vector<Assignment> assignments{};
  /// It follows the launches, which write the initial values of a primitive's outputs, unless they
  /// are its epilogue.
  std::optional<Call> call{};
  /// For an update, a base that no later step reads. If nothing else can see its memory by then,
  /// the output takes that, and the copies are left out.
  NodeId base = kNoNode;
  std::optional<Epilogue> epilogue{};
  /// The nodes that it reads, each once.
  std::vector<NodeId> reads{};
  /// Once it has run, these views get their memory, and these slots let go of theirs.
  std::vector<Alias> aliases{};
  std::vector<NodeId> releases{};
};

struct Plan {
  /// What a slot takes from the graph before the plan runs.
  struct Binding {
    NodeId slot;
    Origin origin;
  };

  NodeId slots = 0;
  /// The slots that take a buffer, those that take a constant's value, and those that take the
  /// node itself, to commit it or to read what the plan key leaves out.
  std::vector<Binding> buffers{}, constants{}, nodes{};
  /// The slots that take an overwrite's offset as their value.
  std::vector<Binding> offsets{};
  std::vector<Step> steps{};
  /// The nodes of decompositions.
  std::vector<Ref<graph::Node>> own_nodes{};
};

/// Plans for the current settings, from the nodes of `copy_graph`. Its kernels are not `prepared`.
Plan make_plan(std::vector<PlanNode> copies);
/// Gives each of its launches a kernel that is ready to run.
void prepare(Plan& plan);

/// Merges the kernel's axes, and splits it into the kernel's structure and this launch's arguments.
BoundLaunch bind_launch(const PlanGraph& nodes, const FusedKernel& kernel);

/// An argument that points to where the access begins.
BoundLaunch::Address address_of(const PlanGraph& nodes, std::size_t argument, const Access& access);

}  // namespace frit::fusion
