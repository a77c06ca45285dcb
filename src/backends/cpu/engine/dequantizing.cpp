#include <algorithm>
#include <array>

#include "backends/cpu/engine/matmul.hpp"
#include "backends/cpu/engine/quantized.hpp"
#include "backends/cpu/quantized/kernels.hpp"

namespace frit::cpu {
namespace {

constexpr std::int64_t kFloatBytes = sizeof(float);

/// A quantised weight, as the matrix of its values.
class DecodedWeight final : public VirtualMatrix {
 public:
  DecodedWeight(const runtime::QuantizedWeight& weight, const std::byte* bytes)
      : weight_(weight), bytes_(bytes), decode_(decoder_for(*weight.format)) {}

  Matrix matrix() const {
    return {nullptr, float32, weight_.columns * kFloatBytes, kFloatBytes, 0, this};
  }

  void read(std::int64_t offset, std::int64_t rows, std::int64_t columns,
            Rows target) const override {
    const std::int64_t size = weight_.format->size, bytes = weight_.format->bytes;
    const std::int64_t first = offset / kFloatBytes, skipped = first % size;
    const std::int64_t head = skipped == 0 ? 0 : std::min(columns, size - skipped);
    const std::int64_t whole = (columns - head) / size, tail = columns - head - whole * size;
    const std::int64_t pitch = weight_.pitch();
    const std::byte* source = bytes_ + first / size * bytes;
    for (std::int64_t row = 0; row < rows; ++row, source += pitch) {
      const std::byte* const middle = head > 0 ? source + bytes : source;
      if (head > 0) read_part(source, skipped, head, target.at(row, 0).data);
      decode_(middle, whole, target.at(row, head * kFloatBytes).data);
      if (tail > 0)
        read_part(middle + whole * bytes, 0, tail,
                  target.at(row, (columns - tail) * kFloatBytes).data);
    }
  }

 private:
  void read_part(const std::byte* block, std::int64_t first, std::int64_t count,
                 std::byte* target) const {
    alignas(kCacheLine) std::array<std::byte, kLargestBlock * kFloatBytes> values;
    decode_(block, 1, values.data());
    std::copy_n(&values[first * kFloatBytes], count * kFloatBytes, target);
  }

  runtime::QuantizedWeight weight_;
  const std::byte* bytes_;
  Decoder decode_;
};

void run_dequantize(const runtime::Dequantize& problem, const runtime::Addresses& at) {
  constexpr std::int64_t kElementsInCache = 1 << 15;
  constexpr double kNanosecondsPerElement = 0.2;
  const runtime::QuantizedWeight& weight = problem.weight;
  const DecodedWeight decoded(weight, at.inputs[0]);
  const Output output{{at.outputs[0], weight.columns * kFloatBytes}, at.epilogue};
  const Cut rows(weight.rows, 1, 1, kElementsInCache / weight.columns);
  const Cut columns(weight.columns, weight.format->size, 1,
                    output.needs_whole_rows() ? weight.columns : kElementsInCache);
  const int threads = runtime::threads_for(kNanosecondsPerElement *
                                           static_cast<double>(weight.rows * weight.columns));
  runtime::for_pieces(rows.parts * columns.parts, threads, [&](std::int64_t piece) {
    const std::int64_t down = piece / columns.parts, across = piece % columns.parts;
    const runtime::FinishedTile tile{rows.begin(down), rows.size(down), columns.begin(across),
                                     columns.size(across)};
    output.write(microkernels_for(float32), tile, [&](Rows place) {
      decoded.read(decoded.matrix().at(tile.first_row, tile.first_column).offset, tile.rows,
                   tile.columns, place);
    });
  });
}

void run_dequantizing_matmul(const runtime::DequantizingMatmul& problem,
                             const runtime::Addresses& at) {
  const auto& [weight, rows, is_transposed] = problem;
  const DecodedWeight decoded(weight, at.inputs[1]);
  const std::int64_t k = is_transposed ? weight.columns : weight.rows;
  const std::int64_t columns = is_transposed ? weight.rows : weight.columns;
  const Batch batch{{{at.inputs[0], float32, k * kFloatBytes, kFloatBytes},
                     is_transposed ? decoded.matrix().transposed() : decoded.matrix(),
                     rows,
                     columns,
                     k}};
  multiply(microkernels_for(float32), batch, {{at.outputs[0], columns * kFloatBytes}, at.epilogue});
}

}  // namespace

void add_dequantizing(runtime::Registry& registry) {
  registry.add<runtime::Dequantize>(
      {.run = run_dequantize, .abilities = {.epilogue = true, .is_bound_by_memory = true}});
  registry.add<runtime::DequantizingMatmul>(
      {.run = run_dequantizing_matmul, .abilities = {.epilogue = true}});
}

}  // namespace frit::cpu
