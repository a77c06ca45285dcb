#pragma once

#include <cstddef>
#include <new>
#include <utility>

namespace frit {

/// A per-thread free list for small, short-lived objects. It is several times faster than the heap.
template <typename T>
class Recycler {
 public:
  static void* allocate() {
    List& list = own_list;
    if (list.head == nullptr) return ::operator new(sizeof(T));
    ++list.room;
    return std::exchange(list.head, list.head->next);
  }

  static void free(void* memory) {
    List& list = own_list;
    if (list.room == 0) {
      if (list.opened) return ::operator delete(memory);
      open();
    }
    --list.room;
    list.head = new (memory) Link{list.head};
  }

 private:
#if defined(__SANITIZE_ADDRESS__)
  static constexpr int kCapacity = 1;  // A longer list would hide uses after free.
#else
  static constexpr int kCapacity = 4096;  // As many nodes as one result may have pending.
#endif

  struct Link {
    Link* next;
  };
  // It has no destructor, so it stays usable while the thread's other objects are destroyed.
  struct List {
    Link* head = nullptr;
    int room = 0;
    bool opened = false;
  };
  struct Closer {
    ~Closer() {
      while (own_list.head != nullptr)
        ::operator delete(std::exchange(own_list.head, own_list.head->next));
      own_list.room = 0;
    }
  };

  static void open() {
    thread_local const Closer closer;
    own_list = {.room = kCapacity, .opened = true};
  }

  static inline thread_local List own_list;
};

/// For `std::allocate_shared`, which asks for one object at a time.
template <typename T>
struct RecyclingAllocator {
  using value_type = T;

  RecyclingAllocator() = default;
  template <typename Other>
  explicit RecyclingAllocator(const RecyclingAllocator<Other>& /*other*/) {}

  T* allocate(std::size_t /*one*/) { return static_cast<T*>(Recycler<T>::allocate()); }
  void deallocate(T* memory, std::size_t /*one*/) { Recycler<T>::free(memory); }
  bool operator==(const RecyclingAllocator&) const = default;
};

}  // namespace frit
