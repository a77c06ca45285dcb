// Metal's runtime, on the emulation in tests/emulation/metal.

#include "backends/gpu/backends.hpp"
#include "backends/metal/objc.hpp"
#include "metal/emulated.hpp"
#include "support/runtime_suite.hpp"

namespace frit::testing {
namespace {

using emulation::metal::Model;
using ::testing::Each;
using ::testing::HasSubstr;

class TwoGpus : public ::testing::Environment {
  void SetUp() override {
    controls().models = {Model::kAppleSilicon, Model::kDiscrete};
    static_cast<void>(Device("metal"));
  }
};
const auto* const kTwoGpus = ::testing::AddGlobalTestEnvironment(new TwoGpus);

INSTANTIATE_TEST_SUITE_P(Metal, Runtime, ::testing::Values("metal:0", "metal:1"));

/// For tests that set up a machine of their own, or ruin a device.
class Machine : public ::testing::Test {
 protected:
  void TearDown() override {
    const Controls usual;
    controls().hides_list = usual.hides_list;
    controls().has_math_mode = usual.has_math_mode;
    controls().working_set = usual.working_set;
    controls().capacity = usual.capacity;
  }

  static runtime::Backend find(std::vector<Model> models) {
    static auto* const kept = new std::vector<runtime::Backend>;  // Devices are never destroyed.
    controls().models = std::move(models);
    return kept->emplace_back(metal::find_devices());
  }

  static gpu::Device& fresh(Model model = Model::kAppleSilicon) {
    return dynamic_cast<gpu::Device&>(*find({model}).devices.at(0));
  }

  static void add_step(gpu::Device& device, const Words& words, Bits step) {
    launch(*device.build(handwritten(device, kAddStep)), words.at(), words.at(), step);
  }
};

TEST_F(Machine, ListsTheFastestFirstAndSaysWhyOthersAreMissing) {
  const runtime::Backend three = find({Model::kIntegrated, Model::kBeforeMetal3, Model::kDiscrete});
  EXPECT_EQ(three.devices.size(), 2U);
  EXPECT_THAT(three.details, HasSubstr("metal:0: found (Emulated discrete GPU"));
  EXPECT_THAT(three.details, HasSubstr("old GPU: missing (frit needs Metal 3"));
  EXPECT_THAT(find({Model::kBeforeMetal3}).problem, HasSubstr("Metal 3"));
  EXPECT_THAT(find({}).problem, HasSubstr("no GPU"));
}

TEST_F(Machine, TakesAVirtualGpuThatNoListHasFromMacOs15On) {
  controls().hides_list = true;
  gpu::Device& device = fresh(Model::kVirtual);
  const Words words(device);
  add_step(device, words, 4);
  EXPECT_THAT(words.read(), Each(4));
  controls().has_math_mode = false;
  EXPECT_THAT(find({Model::kVirtual}).problem, HasSubstr("macOS 15 in a virtual machine"));
}

TEST_F(Machine, TurnsFastMathOffBeforeMacOs15Too) {
  controls().has_math_mode = false;
  gpu::Device& device = fresh();
  const Words words(device);
  add_step(device, words, 4);
  EXPECT_THAT(words.read(), Each(4));
}

TEST_F(Machine, ALaunchDoesNotWaitAndSynchronizeDoes) {
  gpu::Device& device = fresh();
  const Words words(device);
  const std::int64_t before = controls().dispatches_run;
  add_step(device, words, 1);
  EXPECT_EQ(controls().dispatches_run, before);
  device.synchronize();
  EXPECT_EQ(controls().dispatches_run, before + 1);
}

TEST_F(Machine, LeavesNoObjectBehind) {
  for (const Model model : {Model::kAppleSilicon, Model::kDiscrete}) {
    gpu::Device& device = fresh(model);
    const Words words(device);
    const std::int64_t before = controls().live_objects;
    add_step(device, words, 1);
    EXPECT_THROW(device.build(handwritten(device, "?")), DeviceError);
    EXPECT_THAT(words.read(), Each(1));
    EXPECT_EQ(controls().live_objects, before);
  }
}

TEST_F(Machine, HoldsNoMoreThanTheWorkingSet) {
  controls().working_set = 10 << 20;
  runtime::CachingAllocator& allocator = fresh().allocator();
  expect_error<MemoryError>([&] { allocator.allocate(6 << 20); }, {"5242880 in one piece"});
  const runtime::Buffer first(allocator, 4 << 20), second(allocator, 4 << 20);
  expect_error<MemoryError>([&] { allocator.allocate(3 << 20); }, {"metal:0", "3145728"});
}

TEST_F(Machine, TakesATensorOfTheLargestSizeThoughItsClassIsLarger) {
  controls().working_set = (10 << 20) + 128;
  EXPECT_NO_THROW(runtime::Buffer(fresh().allocator(), (5 << 20) + 64));
}

TEST_F(Machine, RefusesALaunchOf2To32Threads) {
  const Tensor many = arange(std::int64_t{1} << 39, {.device = "metal"});
  expect_error<DeviceError>([&] { eval(sum(many)); }, {"workgroups", "16777215"});
}

TEST_F(Machine, MakesRoomOutOfBlocksThatWaitingWorkStillNeeds) {
  // Both frit's own limit and the system's stand in the way.
  controls().working_set = 9 << 20;
  controls().capacity = controls().live_bytes + (9 << 20);
  gpu::Device& device = fresh();
  const Words out(device);
  const runtime::Buffer held(device.allocator(), 4 << 20);
  {
    const Words in(device, std::vector<std::uint32_t>(1 << 20, 8));
    expect_error<MemoryError>([&] { device.allocator().allocate(2 << 20); }, {"2097152"});
    launch(*device.build(handwritten(device, kAddStep)), out.at(), in.at(), 1);
  }
  const runtime::Buffer next(device.allocator(), 2 << 20);
  EXPECT_THAT(out.read(), Each(9));
}

TEST_F(Machine, CopiesMoreToADiscreteGpuThanFitsOnePiece) {
  std::vector<std::uint32_t> values((16 << 20) + 5);
  for (std::size_t i = 0; i < values.size(); i += 1021) values[i] = i;
  values.back() = 1;
  EXPECT_TRUE(Words(fresh(Model::kDiscrete), values).read() == values);
}

TEST_F(Machine, NoResultOfFailedWorkIsEverRead) {
  gpu::Device& device = fresh();
  const Words words(device);
  add_step(device, words, 1);
  controls().next_error = 8;
  expect_error<MemoryError>([&] { device.synchronize(); }, {"metal:0", "The test asked for this"});
  EXPECT_THROW(words.read(), MemoryError);
}

TEST_F(Machine, WritingABufferThatIsDeclaredAsReadIsAFault) {
  gpu::Device& device = fresh();
  const Words out(device), in(device);
  launch(*device.build(handwritten(device, "in[i] = step;")), out.at(), in.at(), 1);
  expect_error<DeviceError>([&] { in.read(); }, {"metal:0", "Address Fault"});
}

TEST_F(Machine, ReadingABufferThatIsNotDeclaredIsAFault) {
  gpu::Device& device = fresh();
  const Words note(device), hidden(device);
  launch(*device.build(handwritten(device, "*(device ulong*)out = (ulong)in;")), note.at(),
         hidden.at(), 0);
  const auto follow = device.build(handwritten(device, "out[i] = **(device uint* device*)in;"));
  launch(*follow, hidden.at(), note.at(), 0);
  device.synchronize();
  launch(*follow, note.at(), note.at(), 0);
  expect_error<DeviceError>([&] { device.synchronize(); }, {"Address Fault"});
}

TEST_F(Machine, KernelsCannotHaveWhatMetalLacks) {
  gpu::Device& device = fresh();
  expect_error<DeviceError>([&] { device.build(handwritten(device, "out[i] = (double)step;")); },
                            {"does not compile", "double"});
  expect_error<DeviceError>(
      [&] { device.build(handwritten(device, "threadgroup uint all[8193]; out[i] = all[i];")); },
      {"does not fit", "Threadgroup memory"});
}

TEST(Metal, SendsAPlansLaunchesInBatchesAndLeavesNoneBehind) {
  const auto scan_often = [](Tensor x) {
    for (int i = 0; i < 40; ++i) x = matrix_transpose(cumulative_sum(x, {.axis = 1})) % 7;
    return x;
  };
  const Tensor x = reshape(arange(9), {3, 3}), there = x.to_device("metal");
  eval(there);
  const Tensor result = scan_often(there);
  const Controls before = controls();
  eval(result);
  EXPECT_EQ(controls().commits - before.commits, 2);
  synchronize();
  EXPECT_EQ(controls().commits - before.commits, 2);
  EXPECT_GE(controls().dispatches_run - before.dispatches_run, 40);
  expect_same(result, scan_often(x));
}

TEST(Metal, HasNoFloat64) {
  EXPECT_FALSE(Device("metal").has_float64());
  expect_error<TypeError>([] { ones({2}, {.dtype = float64}).to_device("metal"); },
                          {"float64", "metal:0"});
  expect_error<TypeError>([] { astype(ones({2}, {.device = "metal"}), complex128); },
                          {"complex128", "metal:0"});
}

TEST(Emulation, EndsTheProcessForMisuse) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(metal::make_string(""), "without a pool");
  const metal::AutoreleasePool pool;
  const metal::Owned array(metal::objc().copy_all_devices());
  metal::Id device = metal::send<metal::Id>(array.get(), "objectAtIndex:", metal::Word{0});
  EXPECT_DEATH(metal::send(device, "newBuffer"), "unrecognised selector newBuffer");
  metal::Id options = metal::send<metal::Id>(metal::objc().find_class("MTLCompileOptions"), "new");
  EXPECT_DEATH(metal::send(device, "newLibraryWithSource:options:error:", metal::make_string(""),
                           options, nullptr),
               "fast math was left on");
  metal::send(options, "release");
  EXPECT_DEATH(metal::send(options, "release"), "after its release");
}

}  // namespace
}  // namespace frit::testing
