#pragma once

// A plan is all that evaluating one pending graph takes, worked out in advance. Running it only
// fills in addresses and scalar values. It has a slot for each item's memory.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fusion/draft.hpp"

namespace frit::fusion {

/// A kernel or a library call, with its arguments.
struct Launch {
  /// The argument is the address of an item's memory, that many bytes on.
  struct Address {
    std::size_t argument;
    ItemId item;
    std::int64_t offset;
  };
  /// The argument is a part of the value of a constant.
  struct Value {
    std::size_t argument;
    ItemId item;
    std::size_t part;
  };

  /// Null for a library call.
  std::shared_ptr<const Kernel> kernel{};
  /// For a library call. Its arguments are the addresses of the two operands and the result.
  std::optional<runtime::Matmul> product{};
  std::vector<Bits> arguments{};
  std::vector<Address> addresses{};
  std::vector<Value> values{};
  /// What it reads and writes, counting each element once.
  std::int64_t bytes = 0;
};

/// `arguments` are the addresses of the two operands and the result.
inline void multiply(runtime::Device& device, const runtime::Matmul& product,
                     std::span<const Bits> arguments) {
  const auto address = [&](std::size_t i) { return from_bits<std::byte*>(arguments[i]); };
  device.multiply(product, address(0), address(1), address(2));
}

/// How a launch walks the rows of `Strips`.
struct Cut {
  struct Operand {
    std::size_t argument;
    /// What a step along each of the axes adds to the argument.
    Strides strides;
    /// Where it is in a thread's scratch memory instead, if it is.
    std::optional<std::int64_t> scratch_place{};
  };

  /// The launch's first axes, which together count the rows.
  Shape extents{};
  /// The last of those is so many times as long in the launch.
  std::int64_t points_per_row = 1;
  std::vector<Operand> operands{};
};

/// Launches that a thread takes through together, a strip of rows at a time. So each finds the
/// results before it in cache, and those that nothing else needs never reach memory. A row is a row
/// of a matrix, or a whole small matrix of a batch.
struct Strips {
  /// A strip lies within one run, which is cut into so many parts.
  std::int64_t runs = 1, rows_per_run = 1;
  int parts = 1;
  /// One for each launch.
  std::vector<Cut> cuts{};
  std::vector<ItemId> scratch_items{};
  std::int64_t scratch_bytes = 0;
  /// The part of the launches' `bytes` that stays in scratch memory.
  std::int64_t spared_bytes = 0;

  std::int64_t rows() const { return runs * rows_per_run; }
  std::int64_t count() const { return runs * parts; }
};

struct Step {
  struct Output {
    ItemId item;
    std::int64_t bytes;
    /// False for a copy that only this plan uses.
    bool commits;
  };
  /// Contiguous elements, for a transfer or a routine.
  struct Source {
    runtime::Device* device;
    ItemId item;
    /// In bytes.
    std::int64_t offset, bytes;
  };

  /// That of its first output.
  graph::Kind kind = graph::Kind::kMap;
  /// Where its outputs are.
  runtime::Device* device = nullptr;
  std::vector<Output> outputs{};
  std::vector<Launch> launches{};
  std::vector<Source> sources{};
  /// For an update, an item that only the first launch still reads, to copy it. If nothing else
  /// can see its memory by then, the output takes that, and the launch is left out.
  ItemId base = kNoItem;
  /// Unless it is null, the launches run together.
  std::shared_ptr<const Strips> strips{};
  /// The items that it reads, each once, and those of them that no later step needs.
  std::vector<ItemId> reads{}, last_reads{};
};

struct Plan {
  /// An item that is in memory from the start, and the place of its node in the walk.
  struct Input {
    ItemId item;
    std::int32_t place;
  };
  /// A view that was asked for, and that is given the memory of another item after the last step.
  struct Alias {
    ItemId view;
    Access access;
  };

  ItemId slots = 0;
  std::vector<Input> inputs{};
  std::vector<Step> steps{};
  std::vector<Alias> aliases{};
};

struct PlanOptions {
  bool fuse = true;
  bool libraries = true;
  int threads = 1;
};

Plan make_plan(const Request& request, const PlanOptions& options);

/// Merges the draft's axes, and splits it into the kernel's structure and this launch's arguments.
Launch bind_launch(const Items& items, const Draft& draft);

/// An argument that points to where the access begins.
Launch::Address address_of(const Items& items, std::size_t argument, const Access& access);

}  // namespace frit::fusion
