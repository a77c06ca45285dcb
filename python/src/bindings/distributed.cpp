// The module `frit.distributed`. Other threads run while a collective waits.

#include "frit/distributed.hpp"

#include <memory>
#include <set>

#include "bindings/nn/bindings.hpp"

namespace frit::python {
namespace {

using distributed::Group;
using distributed::Op;
using OpName = Hinted<"Literal['sum', 'mean', 'max', 'min']">;

void bind_collective_reduction(nb::class_<Group>& group, const char* name,
                               decltype(&Group::all_reduce) method, const char* summary) {
  group.def(
      name,
      [name, method](const Group& self, TensorLike x, OpName op) {
        const Op chosen = choose<Op>(
            name, "op", op,
            {{"sum", Op::kSum}, {"mean", Op::kMean}, {"max", Op::kMax}, {"min", Op::kMin}});
        return wrap(
            without_gil([&, own = to_tensor(name, x)] { return (self.*method)(own, chosen); }));
      },
      "x"_a, "op"_a = "sum", summary);
}

auto all_gather(const Group& self, TensorLike x) {
  return wrap(without_gil([&, own = to_tensor("all_gather", x)] { return self.all_gather(own); }));
}

auto broadcast(const Group& self, TensorLike x, int root) {
  return wrap(
      without_gil([&, own = to_tensor("broadcast", x)] { return self.broadcast(own, root); }));
}

/// A model's state in places that no other thread sees.
struct Snapshot : nn::Module {
  explicit Snapshot(const TensorDict& state) {
    for (const auto& [name, value] : state) {
      if (const QuantizedTensor* blocks = state.quantized(name)) {
        add_parameter(name, nn::Parameter(*blocks));
      } else {
        add_buffer(name, nn::Buffer(value));
      }
    }
  }
};

void broadcast_state(const Group& self, Hinted<"Module"> model, int root) {
  Mirror mirror("broadcast_state", model);
  Snapshot snapshot(mirror.state_dict());
  without_gil([&] { self.broadcast_state(snapshot, root); });
  const KeepGil keep_gil;
  mirror.retire_values();
  mirror.load_state_dict(snapshot.state_dict());
}

/// The distinct parameters' leaves, likewise.
std::vector<nn::Parameter> snapshot_of(const std::vector<nn::Parameter>& parameters) {
  std::set<const Tensor*> seen;
  std::vector<nn::Parameter> own;
  for (const nn::Parameter& each : parameters) {
    if (seen.insert(&*each).second)
      own.emplace_back(std::make_shared<frit::detail::Contents>(*each.contents()));
  }
  return own;
}

void average_gradients(const Group& self, Hinted<"Gradients"> gradients, ParameterList parameters,
                       Integer bucket_bytes) {
  constexpr std::string_view kOp = "average_gradients";
  Gradients own = to_gradients(kOp, gradients);
  const std::vector<nn::Parameter> list = snapshot_of(to_parameters(kOp, parameters));
  const distributed::AverageOptions options{to_integer(kOp, bucket_bytes)};
  without_gil([&] { self.average_gradients(own, list, options); });
  to_gradients(kOp, gradients) = std::move(own);
}

void shard(const Group& self, Hinted<"Optimizer"> optimizer) {
  if (!nb::hasattr(optimizer, "_core_to_shard"))
    fail<TypeError>("shard: expected an optimiser, but got an object of type {}.",
                    class_of(optimizer));
  const nb::object core = optimizer.object.attr("_core_to_shard")();
  const KeepGil keep_gil;
  self.shard(nb::cast<optim::Optimizer&>(core));
}

}  // namespace

void bind_distributed() {
  nb::module_ module = new_module("frit.distributed");
  module.doc() = "Several processes, on one machine or many, that Open MPI's `mpirun` has started.";
  nb::class_<Group> group(
      module, "Group", nb::is_final(),
      "All the processes of a job. Each must call the same collectives in the same order, with\n"
      "tensors of one shape and dtype, or all get an error. Collectives run at the call, give\n"
      "every rank the same bits, and pass gradients back.");
  group.def_ro("rank", &Group::rank, "This process's number, from 0.")
      .def_ro("size", &Group::size, "How many processes there are.")
      .def_ro("local_rank", &Group::local_rank, "Its number among those on its machine.")
      .def("all_gather", all_gather, "x"_a,
           "The ranks' tensors, joined along the first axis. One without axes is one element.")
      .def("broadcast", broadcast, "x"_a, "root"_a = 0, "The tensor of rank `root`.")
      .def(
          "barrier", [](const Group& self) { without_gil([&] { self.barrier(); }); },
          "Returns once all ranks have called it.")
      .def(
          "send",
          [](const Group& self, TensorLike x, int dst) {
            without_gil([&, own = to_tensor("send", x)] { self.send(own, dst); });
          },
          "x"_a, "dst"_a,
          "Sends a tensor to that rank. It may wait until that makes any call of the group's.")
      .def(
          "recv",
          [](const Group& self, int src, DeviceLike device) {
            const std::optional<Device> target = to_optional_device("recv", device);
            return wrap(without_gil([&] { return self.recv(src, target); }));
          },
          "src"_a, nb::kw_only(), "device"_a = nb::none(),
          "The next tensor that rank `src` has sent to this one.")
      .def("shard", shard, "optimizer"_a,
           "Divides the optimiser's state among the ranks. `step`, `state_dict` and "
           "`save_checkpoint`\n"
           "become collectives. The last two give the whole state, which loads on any number of "
           "ranks.")
      .def("broadcast_state", broadcast_state, "model"_a, "root"_a = 0,
           "Gives every rank's model the parameters and persistent buffers of rank `root`.")
      .def("average_gradients", average_gradients, "gradients"_a, "parameters"_a, nb::kw_only(),
           "bucket_bytes"_a = distributed::AverageOptions().bucket_bytes,
           "Replaces the parameters' gradients with their means over the ranks. One that some\n"
           "ranks lack counts as zeros there, and one that all lack stays absent.");
  bind_collective_reduction(group, "all_reduce", &Group::all_reduce,
                            "The ranks' tensors, combined element by element.");
  bind_collective_reduction(
      group, "reduce_scatter", &Group::reduce_scatter,
      "This rank's share of `all_reduce`, along the first axis, which must divide.");
  module.def(
      "init",
      [](RealNumber timeout) {
        const distributed::InitOptions options{to_double("init", timeout)};
        return without_gil([&] { return distributed::init(options); });
      },
      nb::kw_only(), "timeout"_a = distributed::InitOptions().timeout,
      "Joins the job, once however often it is called. Without `mpirun` it gives a group of one.\n"
      "A collective waits at most `timeout` seconds for the other ranks.");
}

}  // namespace frit::python
