// Trains a small convolutional network to read handwritten digits. frit fuses the layers between
// the convolutions, their gradients and the optimiser's step into a few kernels, and compiles
// those.

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <iostream>

#include "common/command_line.hpp"
#include "frit/frit.hpp"

namespace {

namespace nn = frit::nn;
using frit::Slice;
using frit::Tensor;

constexpr int kSide = 8;
constexpr int kPixels = kSide * kSide;
constexpr int kClasses = 10;
constexpr int kBatchSize = 64;
constexpr double kPeakRate = 0.01;

nn::Sequential make_network() {
  return nn::Sequential(nn::Conv2d(1, 16, 3, {.padding = 1, .bias = false}), nn::BatchNorm2d(16),
                        nn::ReLU(), nn::Conv2d(16, 32, 3, {.padding = 1, .bias = false}),
                        nn::BatchNorm2d(32), nn::ReLU(), nn::MaxPool2d(2), nn::Flatten(),
                        nn::Dropout(0.3), nn::Linear(32 * kPixels / 4, kClasses));
}

struct Samples {
  /// Each row holds 64 pixels from 0 to 16, and then the digit.
  explicit Samples(const Tensor& rows)
      : images(reshape(rows[{Slice{}, Slice{0, kPixels}}] / 16, {-1, 1, kSide, kSide})),
        labels(rows[{Slice{}, kPixels}]) {}

  Tensor images, labels;
};

double accuracy(nn::Layer& network, const Samples& samples) {
  const frit::no_grad untracked;
  network.eval();
  return mean(argmax(network(samples.images), {.axis = -1}) == samples.labels).item<double>();
}

/// Returns the number of steps.
std::int64_t train(nn::Layer& network, const Samples& samples, int epochs) {
  nn::Batches batches({samples.images, samples.labels}, kBatchSize, {.drop_last = true});
  frit::optim::AdamW optimizer(network.parameters(),
                               {.lr = frit::optim::cosine(kPeakRate, epochs * batches.size())});
  for (int epoch = 1; epoch <= epochs; ++epoch) {
    network.train();
    double total_loss = 0;
    for (const std::vector<Tensor>& batch : batches) {
      const Tensor loss = nn::cross_entropy(network(batch[0]), batch[1], {.label_smoothing = 0.1});
      optimizer.step(backward(loss));  // Both passes and the update run here, as one plan.
      total_loss += loss.item<double>();
    }
    if (epoch == 1 || epoch % 5 == 0) {
      std::printf("epoch %3d   loss %.5f   training accuracy %.3f\n", epoch,
                  total_loss / static_cast<double>(batches.size()), accuracy(network, samples));
    }
  }
  return optimizer.steps();
}

void run(int count, char** words) {
  cxxopts::Options options("digits", "Trains a network on 8 x 8 images of handwritten digits.");
  options.add_options()                                                     //
      ("epochs", "How often to go through the images", with_default("30"))  //
      ("seed", "Decides the first weights and the order", with_default("0"));
  const cxxopts::ParseResult given = parse_command_line(options, count, words);
  const int epochs = in_range(given, "epochs", 1, 1'000'000);
  frit::random::seed(in_range<std::uint64_t>(given, "seed", 0, UINT64_MAX));

  const auto start = std::chrono::steady_clock::now();
  const Tensor rows = frit::load(DIGITS_FILE);
  const Tensor is_test = frit::arange(rows.shape()[0]) % 5 == 0;
  nn::Sequential network = make_network();
  const std::int64_t steps = train(network, Samples(rows[!is_test]), epochs);

  const auto time =
      duration_cast<std::chrono::milliseconds>(std::chrono::steady_clock::now() - start);
  const frit::Stats stats = frit::stats();
  std::cout << steps << " steps in " << time.count() << " ms: " << stats.launches << " launches of "
            << stats.compilations << " kernels\n"
            << "kernels compiled to machine code: " << stats.native_compilations
            << " (later runs find them in the disk cache)\n";
  std::printf("test accuracy: %.3f\n", accuracy(network, Samples(rows[is_test])));
}

}  // namespace

int main(int count, char** words) { return run_program("digits", run, count, words); }
