#pragma once

// Objective-C from C++: its runtime's C interface, and owners for what it counts by hand.

#include <cstdint>
#include <memory>
#include <string>

#include "platform/library.hpp"

namespace frit::metal {

using Id = struct OpaqueObject*;
using Selector = const struct OpaqueSelector*;
/// `NSUInteger`, and every enumeration that frit uses.
using Word = std::uint64_t;
/// `BOOL`, which is a byte on every Mac.
using Flag = std::int8_t;

struct Runtime {
  /// A search of the framework goes on into the libraries that it links to, libobjc among them.
  platform::Library library;
  /// Called through the type of the method in question, never as it stands.
  platform::Symbol<void()> send{library, "objc_msgSend"};
  platform::Symbol<Selector(const char* name)> selector{library, "sel_registerName"};
  platform::Symbol<Id(const char* name)> find_class{library, "objc_getClass"};
  platform::Symbol<void*()> push_pool{library, "objc_autoreleasePoolPush"};
  platform::Symbol<void(void* pool)> pop_pool{library, "objc_autoreleasePoolPop"};
  platform::Symbol<Id()> copy_all_devices{library, "MTLCopyAllDevices"};
  platform::Symbol<Id()> create_default_device{library, "MTLCreateSystemDefaultDevice"};
};

/// Opens Metal, and with it the runtime, on first use. Throws `DeviceError` if that fails.
const Runtime& objc();

/// Nothing checks the types, so each must be spelled as the method declares it. No result may be a
/// struct, for which Intel Macs have another entry point.
template <typename Result = void, typename... Arguments>
Result send(Id receiver, const char* selector, Arguments... arguments) {
  static_assert(std::is_void_v<Result> || std::is_scalar_v<Result>);
  static_assert((!std::is_same_v<Arguments, int> && ...), "Metal takes 64-bit integers");
  const auto method =
      reinterpret_cast<Result (*)(Id, Selector, Arguments...)>(objc().send.function);
  return method(receiver, objc().selector(selector), arguments...);
}

bool responds_to(Id object, const char* selector);

struct Release {
  void operator()(Id object) const { send(object, "release"); }
};

/// Takes over what a method whose name begins with "new" or "copy" returns.
using Owned = std::unique_ptr<OpaqueObject, Release>;

/// Keeps what any other method returns beyond the life of the pool.
inline Owned retain(Id object) { return Owned(send<Id>(object, "retain")); }

/// Every use of Metal needs one on its thread, or the objects made on the way are never freed.
class AutoreleasePool {
 public:
  AutoreleasePool() : pool_(objc().push_pool()) {}
  ~AutoreleasePool() { objc().pop_pool(pool_); }
  AutoreleasePool(const AutoreleasePool&) = delete;
  AutoreleasePool& operator=(const AutoreleasePool&) = delete;

 private:
  void* pool_;
};

/// An `NSString` that lives as long as the pool.
Id make_string(const char* text);
/// Of an `NSString`; empty for nil.
std::string text_of(Id string);
/// Of an `NSError`, which may be nil.
std::string description_of(Id error);

}  // namespace frit::metal
