#pragma once

// The memory layout of DLPack's structs, declared here so that frit builds without its header.

#include <cstdint>

#include "frit/dlpack.hpp"

namespace frit::dlpack {

inline constexpr std::uint32_t kMajorVersion = 1;
inline constexpr std::uint64_t kReadOnly = 1, kCopied = 2;
inline constexpr std::int32_t kCpu = 1, kCuda = 2, kPinned = 3, kOpenCl = 4, kMetal = 8,
                              kManaged = 13;

struct ElementType {
  enum Code : std::uint8_t { kSigned, kUnsigned, kFloat, kBfloat = 4, kComplex, kBool };
  std::uint8_t code, bits;
  std::uint16_t lanes;

  friend bool operator==(const ElementType&, const ElementType&) = default;
};

struct Array {
  void* data;
  DLPackDevice device;
  std::int32_t rank;
  ElementType type;
  std::int64_t* shape;
  /// In elements. Null stands for those of a contiguous row-major array.
  std::int64_t* strides;
  std::uint64_t byte_offset;
};

/// `DLManagedTensor`.
struct Legacy {
  Array array;
  void* context;
  void (*deleter)(Legacy*);
};

/// `DLManagedTensorVersioned`. Other major versions have only the first four members in common.
struct Versioned {
  std::uint32_t major, minor;
  void* context;
  void (*deleter)(Versioned*);
  std::uint64_t flags;
  Array array;
};

}  // namespace frit::dlpack
