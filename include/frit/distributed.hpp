#pragma once

// Processes on one machine or many, started by Open MPI's `mpirun`. See docs/distributed.md.

#include <cstdint>
#include <optional>
#include <vector>

#include "frit/autodiff.hpp"
#include "frit/nn/module.hpp"
#include "frit/optim/optimizer.hpp"

#pragma GCC visibility push(default)
namespace frit::distributed {

/// How the ranks' values are combined.
enum class Op : std::uint8_t { kSum, kMean, kMax, kMin };

/// The options of `init`.
struct InitOptions {
  /// The most seconds that a collective waits for the other ranks.
  double timeout = 1800;
};

/// The options of `Group::average_gradients`.
struct AverageOptions {
  /// Gradients travel together, in buckets of about this size.
  std::int64_t bucket_bytes = std::int64_t{25} << 20;
};

/// All the processes of a job. Each must call the same collectives in the same order, with tensors
/// of one shape and dtype; otherwise each gets a `ValueError` that says how they differ. If a rank
/// has ended, or does not come in time, the others get a `DeviceError`.
///
/// Collectives run at the call, and gradients flow back through them. Values are combined by frit's
/// own reductions, so every rank gets the same bits, on any device.
class Group {
 public:
  /// This process's number, from 0, and how many there are.
  const int rank, size;
  /// Its number among those on its machine, by which to choose a GPU.
  const int local_rank;

  /// The ranks' tensors, combined element by element.
  Tensor all_reduce(const Tensor& x, Op op = Op::kSum) const;

  /// The ranks' tensors, joined along the first axis. One without axes counts as one element.
  Tensor all_gather(const Tensor& x) const;

  /// This rank's share of `all_reduce`, along the first axis, which must divide evenly.
  Tensor reduce_scatter(const Tensor& x, Op op = Op::kSum) const;

  /// The tensor of rank `root`.
  Tensor broadcast(const Tensor& x, int root = 0) const;

  /// Returns once all ranks have called it.
  void barrier() const;

  /// Gives every rank's model the parameters and persistent buffers of rank `root`.
  void broadcast_state(nn::Module& model, int root = 0) const;

  /// Replaces the parameters' gradients with their means over the ranks. One that some ranks lack
  /// counts as zeros there, and one that all lack stays absent. On the CPU, each bucket travels
  /// while the backward pass computes the next.
  void average_gradients(Gradients& gradients, const std::vector<nn::Parameter>& parameters,
                         const AverageOptions& options = {}) const;

  /// Divides the optimiser's state among the ranks. Each then steps its own parameters, and shares
  /// their values. `step`, `state_dict` and `save_checkpoint` become collectives, and the last two
  /// give the whole state, which loads on any number of ranks.
  void shard(optim::Optimizer& optimizer) const;

  // These two are no collectives: only the two ranks take part.

  /// Sends a tensor that is not being differentiated. It may wait until rank `dst` makes any call.
  void send(const Tensor& x, int dst) const;

  /// The next tensor that rank `src` has sent to this one. Left out, the device is the default one.
  Tensor recv(int src, std::optional<Device> device = {}) const;

 private:
  friend Group init(const InitOptions& options);
  Group(int own_rank, int count, int own_local_rank, double timeout)
      : rank(own_rank), size(count), local_rank(own_local_rank), timeout_(timeout) {}

  double timeout_;
};

/// Joins the job, once however often it is called. Without `mpirun` it gives a group of one, and
/// needs no MPI.
Group init(const InitOptions& options = {});

}  // namespace frit::distributed
#pragma GCC visibility pop
