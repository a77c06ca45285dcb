// Collectives, from three ways of moving blocks and frit's own reductions.

#include "base/error.hpp"
#include "distributed/job.hpp"
#include "frit/distributed.hpp"
#include "frit/evaluation.hpp"
#include "frit/rearranging.hpp"
#include "frit/views.hpp"
#include "internal/mutation.hpp"
#include "platform/process.hpp"

namespace frit::distributed {
namespace {

Shape after(std::int64_t first, const Shape& rest) {
  Shape shape{first};
  for (const std::int64_t extent : rest) shape.push_back(extent);
  return shape;
}

Shape without_first(const Shape& shape) { return {shape.begin() + 1, shape.end()}; }

/// One collective's moves. In a group of one, they only rearrange.
class Mover {
 public:
  Mover(const char* op, const Tensor& x, std::string_view how, double timeout)
      : call_{op, fmt::format(" of {} {}{}", x.dtype(), x.shape(), how), timeout} {
    if (!internal::has_value(x))
      fail<ValueError>(
          "{}: a collective cannot run under vmap or checkpoint, or in a loop's body. Call it "
          "outside.",
          op);
  }

  /// Throws on every rank. If they disagree, that is the better message.
  template <typename Kind>
  [[noreturn]] void refuse(std::string_view cause) const {
    if (job_ != nullptr) job_->agree(call_);
    fail<Kind>("{}: {}", call_.op, cause);
  }

  /// Every rank's tensor, along a new first axis.
  Tensor gather(const Tensor& x) const {
    if (job_ == nullptr) return expand_dims(x, 0);
    return move(x, Pattern::kGather, after(job_->size(), x.shape()), 0,
                [](const Mover& back, const Tensor& cotangent) {
                  return sum(back.transpose(cotangent), {.axis = 0});
                });
  }

  /// From a row for each rank, the rows that the ranks have for this one.
  Tensor transpose(const Tensor& rows) const {
    if (job_ == nullptr) return rows;
    return move(rows, Pattern::kTranspose, rows.shape(), 0, &Mover::transpose);
  }

  /// The row that the root has for this rank.
  Tensor scatter(const Tensor& rows, int root) const {
    if (job_ == nullptr) return squeeze(rows, 0);
    return move(rows, Pattern::kScatter, without_first(rows.shape()), root,
                [root](const Mover& back, const Tensor& cotangent) {
                  const Tensor all = back.gather(cotangent);
                  return where(asarray(back.job_->rank() == root, {.device = all.device()}), all,
                               0);
                });
  }

 private:
  Tensor move(const Tensor& x, Pattern pattern, const Shape& shape, int root,
              std::function<Tensor(const Mover&, const Tensor&)> adjoint) const {
    Mover back = *this;
    back.call_.op = "the gradient of " + call_.op;
    return detail::flat_custom_vjp(
        call_.op,
        [&](const detail::Tensors& inputs) -> detail::Tensors {
          return {job_->exchange(call_, inputs[0], pattern, shape, root)};
        },
        [back, pull = std::move(adjoint)](const auto& /*inputs*/, const auto& /*outputs*/,
                                          const detail::Tensors& cotangents) -> detail::Tensors {
          return {pull(back, cotangents[0])};
        },
        {x})[0];
  }

  Job* job_ = Job::current();
  Call call_;
};

Tensor combine(const Tensor& rows, Op op) {
  const ReduceOptions first{.axis = 0};
  if (op == Op::kSum) return astype(sum(rows, {.axis = 0}), rows.dtype());
  if (op == Op::kMean) return mean(rows, first);
  return op == Op::kMax ? max(rows, first) : min(rows, first);
}

std::string_view by(Op op) {
  constexpr std::array kNames{" by sum", " by mean", " by max", " by min"};
  return kNames.at(static_cast<std::size_t>(op));
}

/// The elements as so many rows of one length, with zeros at the end.
Tensor in_rows(const Tensor& x, std::int64_t rows) {
  const std::int64_t length = (x.size() + rows - 1) / rows, spare = rows * length - x.size();
  const Tensor flat = reshape(x, {x.size()});
  return reshape(spare == 0 ? flat : pad(flat, {0, spare}), {rows, length});
}

Tensor from_rows(const Tensor& rows, const Tensor& like) {
  return reshape(narrow(reshape(rows, {rows.size()}), 0, 0, like.size()), like.shape());
}

void check_peer(std::string_view op, const Group& group, int peer) {
  if (peer >= 0 && peer < group.size && peer != group.rank) return;
  fail<ValueError>("{}: rank {} is not another of the {} ranks. This one is {}.", op, peer,
                   group.size, group.rank);
}

/// Frees the ranks' rows at once.
Tensor evaluated(Tensor x) {
  eval(x);
  return x;
}

}  // namespace

Tensor Group::all_reduce(const Tensor& x, Op op) const {
  // Past this, two rounds that move each element twice beat one that moves it to every rank. The
  // bits are the same.
  constexpr std::int64_t kMostGathered = 1 << 14;
  const Mover mover("all_reduce", x, by(op), timeout_);
  if (size <= 2 || x.size() * size <= kMostGathered) return evaluated(combine(mover.gather(x), op));
  return from_rows(mover.gather(combine(mover.transpose(in_rows(x, size)), op)), x);
}

Tensor Group::all_gather(const Tensor& x) const {
  Tensor rows = Mover("all_gather", x, "", timeout_).gather(x);
  if (x.ndim() == 0) return rows;
  return reshape(rows, after(size * x.shape()[0], without_first(x.shape())));
}

Tensor Group::reduce_scatter(const Tensor& x, Op op) const {
  const Mover mover("reduce_scatter", x, by(op), timeout_);
  if (x.ndim() == 0 || x.shape()[0] % size != 0) {
    mover.refuse<ValueError>(
        fmt::format("the first axis of shape {} does not divide among {} ranks. Pad it first.",
                    x.shape(), size));
  }
  const Shape rows = after(size, after(x.shape()[0] / size, without_first(x.shape())));
  return evaluated(combine(mover.transpose(reshape(x, rows)), op));
}

Tensor Group::broadcast(const Tensor& x, int root) const {
  const Mover mover("broadcast", x, fmt::format(" from rank {}", root), timeout_);
  if (root < 0 || root >= size)
    mover.refuse<ValueError>(fmt::format("root {} is not among the {} ranks.", root, size));
  // In parts, so that the root sends each element only once or twice.
  return from_rows(mover.gather(mover.scatter(in_rows(x, size), root)), x);
}

void Group::barrier() const {
  if (Job* job = Job::current()) job->agree({"barrier", "", timeout_});
}

void Group::send(const Tensor& x, int dst) const {
  check_peer("send", *this, dst);
  if (!internal::has_value(x) || internal::is_tracked(x)) {
    fail<ValueError>(
        "send: no gradient comes back from another rank, and a tracer has no value. Send "
        "stop_gradient(x), outside vmap, checkpoint and loops.");
  }
  Job::current()->send({"send", "", timeout_}, x, dst);
}

Tensor Group::recv(int src, std::optional<Device> device) const {
  check_peer("recv", *this, src);
  return Job::current()
      ->receive({"recv", "", timeout_}, src)
      .to_device(device ? *device : default_device());
}

Group init(const InitOptions& options) {
  if (!(options.timeout > 0))
    fail<ValueError>("distributed.init: timeout must be positive, not {}.", options.timeout);
  const Job* job = Job::current();
  if (job == nullptr) return {0, 1, 0, options.timeout};
  // An MPI that does not understand its launcher makes a job of each process.
  if (job->size() == 1) {
    fail<DeviceError>(
        "distributed.init: mpirun started several processes, but MPI sees only this one. Use the "
        "mpirun that belongs to the library which info() names.");
  }
  const auto local = static_cast<int>(platform::environment_number("OMPI_COMM_WORLD_LOCAL_RANK"));
  return {job->rank(), job->size(), local, options.timeout};
}

}  // namespace frit::distributed
