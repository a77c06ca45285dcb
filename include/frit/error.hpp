#pragma once

#include <stdexcept>

#pragma GCC visibility push(default)
namespace frit {

/// The base of frit's errors.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A shape, an axis, a value or a file's content that the operation cannot take.
class ValueError : public Error {
 public:
  using Error::Error;
};

/// An axis that the tensor lacks. In Python it is an `IndexError` too, as in NumPy.
class AxisError : public ValueError {
 public:
  using ValueError::ValueError;
};

/// Memory that cannot be shared as asked.
class BufferError : public ValueError {
 public:
  using ValueError::ValueError;
};

/// A matrix that is singular or not positive definite, or a factorisation that does not converge.
class LinAlgError : public ValueError {
 public:
  using ValueError::ValueError;
};

/// A dtype that the operation cannot take.
class TypeError : public Error {
 public:
  using Error::Error;
};

/// An index out of range.
class IndexError : public Error {
 public:
  using Error::Error;
};

/// The system, or `FRIT_MEMORY_LIMIT`, refused an allocation.
class MemoryError : public Error {
 public:
  using Error::Error;
};

/// The operating system could not read or write a file.
class OSError : public Error {
 public:
  using Error::Error;
};

/// A device, a compiler or a library failed.
class DeviceError : public Error {
 public:
  using Error::Error;
};

}  // namespace frit
#pragma GCC visibility pop
