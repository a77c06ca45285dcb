// The emulation runs work as late as CUDA allows, so a missing wait gives a wrong value.

#include <cstring>

#include "cuda/emulated.hpp"
#include "ops/exchange/dlpack_structs.hpp"

namespace frit::testing {
namespace {

dlpack::Versioned& inside(DLManagedTensorVersioned* managed) {
  return *reinterpret_cast<dlpack::Versioned*>(managed);
}

/// Another library's stream, with work on it that reads an array's first element.
class Consumer {
 public:
  explicit Consumer(bool is_default)
      : stream_(is_default ? hardware(0).default_stream
                           : hardware(0).streams.emplace_back(hardware(0))),
        number(is_default ? 1 : reinterpret_cast<std::intptr_t>(&stream_)) {}

  void read_later(const dlpack::Array& array) {
    const std::byte* first =
        hardware(0).locate(to_bits(array.data), sizeof(float), emulated::kIllegalAddress);
    stream_.enqueue([this, first] { std::memcpy(&seen_, first, sizeof(float)); });
  }

  float finish() {
    stream_.run_until(stream_.given());
    return seen_;
  }

 private:
  emulated::Stream& stream_;
  float seen_ = 0;

 public:
  const std::intptr_t number;
};

TEST(Dlpack, AConsumerWaitsForTheTensorAndFritForTheConsumer) {
  const Tensor x = on_gpu(asarray({2.0F, 3.0F}));
  for (const bool is_default : {true, false}) {
    for (const bool is_reused : {false, true}) {
      Consumer consumer(is_default);
      dlpack::Versioned& lent = inside(to_dlpack(x * 7, {.stream = consumer.number}));
      EXPECT_GT(waiting(0), 0U);
      EXPECT_EQ(lent.array.device.type, 2);
      consumer.read_later(lent.array);
      if (!is_reused) {
        EXPECT_EQ(consumer.finish(), 14);
      }
      lent.deleter(&lent);
      expect_same((x * 9).to_device("cpu"), asarray({18.0F, 27.0F}));
      EXPECT_EQ(consumer.finish(), 14);
    }
  }
}

TEST(Dlpack, AProducerGetsItsMemoryBackOnlyWhenFritIsDone) {
  const Tensor x = on_gpu(asarray({1.0F, 2.0F, 3.0F, 4.0F}));
  dlpack::Versioned& lent = inside(to_dlpack(x));
  static std::optional<std::size_t> waiting_at_the_end;
  std::int64_t extent = 2, stride = -2;
  dlpack::Versioned own = lent;
  own.array.shape = &extent;
  own.array.strides = &stride;
  own.array.byte_offset = 3 * sizeof(float);
  own.deleter = [](dlpack::Versioned*) { waiting_at_the_end = waiting(0); };
  const Tensor y = from_dlpack(reinterpret_cast<DLManagedTensorVersioned*>(&own)) + 1;
  EXPECT_FALSE(waiting_at_the_end.has_value());
  eval(y);
  EXPECT_EQ(waiting_at_the_end, 0U);
  EXPECT_EQ(y.device(), Device("cuda:0"));
  expect_same(y.to_device("cpu"), asarray({5.0F, 3.0F}));
  EXPECT_EQ(cuda_stream("cuda:0"), reinterpret_cast<std::intptr_t>(&hardware(0).streams.front()));
  lent.deleter(&lent);
}

}  // namespace
}  // namespace frit::testing
