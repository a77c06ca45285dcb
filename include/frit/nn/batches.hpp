#pragma once

#include <cstdint>
#include <iterator>
#include <optional>
#include <vector>

#include "frit/tensor_dict.hpp"

#pragma GCC visibility push(default)
namespace frit::nn {

/// The options of `Batches`.
struct BatchOptions {
  /// Whether each epoch has a random order of its own.
  bool shuffle = true;
  /// Whether an epoch's last batch is left out if it is not full.
  bool drop_last = false;
  /// It gives a stream apart from that of a generator with the same seed. Left out, it is drawn
  /// from the default generator.
  std::optional<std::uint64_t> seed{};
  /// For data-parallel training: this process gets share `rank` of `ranks` of each batch. All must
  /// have one seed. At an epoch's end, shares may differ by one example. None is empty: a last
  /// batch that does not go round takes examples from the one before, or else repeats the epoch's
  /// first.
  std::int64_t rank = 0, ranks = 1;
};

/// Goes through examples in batches, epoch after epoch. The examples lie along the first axis of
/// each tensor, and a batch has a part of each. A `for` loop takes the rest of the current epoch.
class Batches {
 public:
  Batches(std::vector<Tensor> tensors, std::int64_t batch_size, const BatchOptions& options = {});

  /// The next batch. After an epoch's last comes the first of the next.
  std::vector<Tensor> next();

  /// How many batches an epoch has.
  std::int64_t size() const { return size_; }
  /// How many epochs are complete, and how many batches of the current one have been given.
  std::int64_t epoch() const { return epoch_; }
  std::int64_t position() const { return position_; }

  /// Where it stands. The state fits any `Batches` with the same numbers of examples and batches.
  TensorDict state_dict() const;
  /// Goes on from there.
  void load_state_dict(const TensorDict& state);

  /// One loop's way through the rest of the current epoch.
  class Loop {
   public:
    explicit Loop(Batches& batches) : batches_(&batches), epoch_(batches.epoch()) {}
    /// Empty at the end. Throws `ValueError` if a loop within this one has taken its batches.
    std::vector<Tensor> next();

   private:
    Batches* batches_;
    std::int64_t epoch_;
    /// The count of `looped_` after its latest batch, unless that ended the epoch.
    std::optional<std::int64_t> expected_;
  };

  /// Serves `for` loops.
  class Iterator {
   public:
    explicit Iterator(Batches& batches) : loop_(batches), batch_(loop_.next()) {}
    const std::vector<Tensor>& operator*() const { return batch_; }
    Iterator& operator++() {
      batch_ = loop_.next();
      return *this;
    }
    bool operator==(std::default_sentinel_t /*end*/) const { return batch_.empty(); }

   private:
    Loop loop_;
    std::vector<Tensor> batch_;
  };
  /// Takes the first batch of the rest of the epoch.
  Iterator begin() { return Iterator(*this); }
  static std::default_sentinel_t end() { return {}; }

 private:
  /// How many examples the next batch has, on all ranks together.
  std::int64_t next_count() const;

  std::vector<Tensor> tensors_;
  std::int64_t batch_size_;
  BatchOptions options_;
  std::uint64_t seed_ = 0;
  std::int64_t examples_ = 0, size_ = 0, epoch_ = 0, position_ = 0;
  /// How many examples this epoch has given, on all ranks together.
  std::int64_t taken_ = 0;
  /// How many batches all loops have taken.
  std::int64_t looped_ = 0;
  /// The current epoch's, once it is needed.
  Tensor order_;
};

}  // namespace frit::nn
#pragma GCC visibility pop
