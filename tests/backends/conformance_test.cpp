// Every IR instruction on every dtype that it takes gives the same bits on each tier, vector unit
// and GPU as the plain interpreter, at the edges of the dtypes' ranges too.

#include <limits>

#include "ir/core/builder.hpp"
#include "support/support.hpp"
#include "tensor/internals.hpp"

namespace frit::testing {
namespace {

using ir::Op;
using runtime::Jit;
using runtime::VectorUnit;

std::vector<Bits> edge_values(DType dtype) {
  constexpr double kWideNan = std::numeric_limits<double>::quiet_NaN();
  std::vector<Bits> values{encode(lowest_of(dtype), dtype), encode(highest_of(dtype), dtype)};
  for (const int value : {0, 1, -1, 2, -7, 3, 31, 32, 64, 100})
    values.push_back(encode(value, dtype));
  if (!is_floating(dtype)) return values;
  for (const double value : {-0.0, 0.5, -2.5, 1.0 / 3, 1e-40, 1e-310, 3e38, 16777217.0, kWideNan}) {
    values.push_back(encode(value, dtype));
  }
  return values;
}

/// An element-wise kernel with three inputs that hold all pairs of edge values.
class Probe {
 public:
  explicit Probe(DType dtype) : builder(kernel_.body) {
    const std::vector<Bits> edges = edge_values(dtype);
    length_ = edges.size() * edges.size() + 3;  // It leaves a partial vector.
    for (std::size_t input = 0; input < inputs.size(); ++input) {
      inputs[input] = builder.emit(Op::kInput, dtype, {}, add_operand(dtype));
      for (std::size_t i = 0; i < length_; ++i) {
        const std::size_t pick = input == 0 ? i : input == 1 ? i / edges.size() : i / 3;
        std::memcpy(&memory_.back()[i * size_of(dtype)], &edges[pick % edges.size()],
                    size_of(dtype));
      }
    }
  }

  void output(ir::Id value) {
    names_.push_back(
        fmt::format("{} giving {}", traits(kernel_.body[value].op).name, builder.type(value)));
    builder.emit(Op::kOutput, {value}, add_operand(builder.type(value)));
  }

  void expect_the_same_everywhere() {
    const std::vector<std::string> expected = run_on_cpu(Jit::kOff, VectorUnit::kBaseline);
    const auto compare = [&](const std::vector<std::string>& found, const std::string& place) {
      for (std::size_t i = 0; i < names_.size(); ++i)
        EXPECT_TRUE(found[i] == expected[i]) << names_[i] << " from " << dtypes_[0] << " " << place;
    };
    for (const VectorUnit unit : {VectorUnit::kBaseline, VectorUnit::kAvx2, VectorUnit::kAvx512}) {
      compare(run_on_cpu(Jit::kOff, unit), fmt::format("on unit {}", static_cast<int>(unit)));
      compare(run_on_cpu(Jit::kAlways, unit), fmt::format("built for {}", static_cast<int>(unit)));
    }
    for (const Device gpu : sample_of_gpus(names_.size() + static_cast<std::size_t>(dtypes_[0]))) {
      if (gpu.has_float64() || std::ranges::count(dtypes_, float64) == 0)
        compare(run_on(gpu), "on " + to_string(gpu));
    }
  }

 private:
  std::size_t add_operand(DType dtype) {
    kernel_.space.operands.push_back({ir::Stride::kOne});
    dtypes_.push_back(dtype);
    memory_.emplace_back(length_ * size_of(dtype));
    return memory_.size() - 1;
  }

  std::vector<std::string> run_on_cpu(Jit jit, VectorUnit unit) {
    const Configuration configuration({.jit = jit});
    runtime::settings().widest_unit = unit;
    return run_on("cpu");
  }

  std::vector<std::string> run_on(Device device) {
    const Shape shape{static_cast<std::int64_t>(length_)};
    std::vector<Tensor> operands;
    std::vector<Bits> arguments{length_};
    for (std::size_t i = 0; i < memory_.size(); ++i) {
      if (i >= inputs.size()) std::ranges::fill(memory_[i], std::byte{0x55});
      operands.push_back(copy_from({memory_[i].data(), dtypes_[i], shape}).to_device(device));
      eval(operands.back());
      arguments.insert(arguments.end(), {to_bits(tensor::node_of(operands.back()).data()), 1});
    }
    tensor::Internals::inside(device).prepare(kernel_)->launch(arguments);
    std::vector<std::string> results;
    for (std::size_t i = inputs.size(); i < memory_.size(); ++i)
      results.push_back(bits_of(operands[i]));
    return results;
  }

  ir::Kernel kernel_;
  std::size_t length_;
  std::vector<DType> dtypes_;
  std::vector<std::vector<std::byte>> memory_;
  std::vector<std::string> names_;

 public:
  ir::Builder builder;
  std::array<ir::Id, 3> inputs{};
};

std::vector<DType> ir_dtypes() {
  std::vector<DType> dtypes;
  std::ranges::copy_if(all_dtypes(), std::back_inserter(dtypes),
                       [](DType each) { return ir_dtype_of(each) == each; });
  return dtypes;
}

class Conformance : public ::testing::TestWithParam<DType> {};
INSTANTIATE_TEST_SUITE_P(DTypes, Conformance, ::testing::ValuesIn(ir_dtypes()),
                         ::testing::PrintToStringParamName());

TEST_P(Conformance, Arithmetic) {
  Probe probe(GetParam());
  const auto [a, b, c] = probe.inputs;
  for (auto number = static_cast<int>(Op::kAdd); number <= static_cast<int>(Op::kLessEqual);
       ++number) {
    const ir::OpTraits& op = traits(static_cast<Op>(number));
    if (!allows(op.takes, GetParam())) continue;
    probe.output(op.operands == 1   ? probe.builder.emit(op.op, {a})
                 : op.operands == 2 ? probe.builder.emit(op.op, {a, b})
                                    : probe.builder.emit(op.op, {a, b, c}));
  }
  const ir::Id less = probe.builder.emit(Op::kLess, {a, b});
  probe.output(probe.builder.emit(Op::kSelect, {less, c, a}));
  probe.output(
      probe.builder.emit(Op::kSelectRarely, {less, probe.builder.emit(Op::kMax, {c, b}), a}));
  probe.expect_the_same_everywhere();
}

void check_casts(DType from, const std::vector<DType>& targets) {
  Probe probe(from);
  ir::Builder& builder = probe.builder;
  // Floats must be in range to become integers.
  const ir::Id positive = builder.emit(Op::kMax, {probe.inputs[0], builder.constant(from, 0)});
  const ir::Id small = builder.emit(Op::kMin, {positive, builder.constant(from, 100)});
  for (const DType to : targets) {
    probe.output(builder.emit(Op::kCast, to,
                              {is_floating(from) && is_integer(to) ? small : probe.inputs[0]}));
    if (from != bool_ && to != bool_ && size_of(to) == size_of(from)) {
      probe.output(builder.emit(Op::kBitcast, to, {probe.inputs[0]}));
    }
  }
  if (from == uint16) probe.output(builder.emit(Op::kFromFloat16, float32, {probe.inputs[0]}));
  if (from == float32) {
    const ir::Id half = builder.emit(Op::kToFloat16, uint16, {probe.inputs[0]});
    probe.output(builder.emit(Op::kFromFloat16, float32, {half}));
    probe.output(builder.emit(Op::kRoundToBfloat16, {probe.inputs[0]}));
  }
  probe.expect_the_same_everywhere();
}

TEST_P(Conformance, Casts) {
  std::vector<DType> everywhere = ir_dtypes();
  std::erase(everywhere, float64);
  check_casts(GetParam(), everywhere);
  check_casts(GetParam(), {float64});
}

TEST_P(Conformance, LookupsInTablesOfEachSize) {
  Probe probe(int32);
  const ir::Id index = probe.builder.emit(Op::kMultiply, {probe.inputs[0], probe.inputs[1]});
  for (int size = 1; size <= 256; size *= 2) {
    ir::Table table{.type = GetParam(), .entries = {}};
    for (int i = 0; i < size; ++i)
      table.entries.push_back(encode(i * 1234567891011 - 5, GetParam()));
    probe.output(probe.builder.lookup(table, index));
  }
  probe.expect_the_same_everywhere();
}

}  // namespace
}  // namespace frit::testing
