#include "frit/nn/batches.hpp"

#include <memory>
#include <new>

#include "bindings/files.hpp"
#include "bindings/nn/bindings.hpp"

namespace frit::python {
namespace {

using nn::Batches;

constexpr std::string_view kBatchesOp = "Batches";

void construct(Batches* self, Hinted<"Sequence[_TensorLike]"> tensors, Integer batch_size,
               bool shuffle, bool drop_last, Integer seed, Integer rank, Integer ranks) {
  if (!is_list_or_tuple(tensors)) {
    fail<TypeError>(
        "{}: expected a tuple or a list of tensors, such as (inputs, labels), but got an object of "
        "type {}.",
        kBatchesOp, class_of(tensors));
  }
  const nn::BatchOptions options{shuffle, drop_last, unless_none<to_word>(kBatchesOp, seed),
                                 to_integer(kBatchesOp, rank), to_integer(kBatchesOp, ranks)};
  new (self) Batches(to_tensors(kBatchesOp, tensors), to_integer(kBatchesOp, batch_size), options);
}

auto next_batch(Batches& self) {
  const KeepGil keep_gil;
  return to_tuple(self.next());
}

Returned<"Iterator[tuple[Tensor, ...]]"> rest_of_epoch(nb::pointer_and_handle<Batches> self) {
  const auto advance = [loop = std::make_shared<Batches::Loop>(*self.p),
                        alive = nb::borrow(self.h)] {
    const KeepGil keep_gil;
    std::vector<Tensor> batch = loop->next();
    return batch.empty() ? nb::none() : to_tuple(std::move(batch)).object;
  };
  return {nb::builtins()["iter"](nb::cpp_function(advance), nb::none())};
}

}  // namespace

void bind_batches(nb::module_& module) {
  const nn::BatchOptions defaults;
  nb::class_<Batches>(
      module, "Batches", nb::is_final(),
      "Goes through examples in batches, epoch after epoch. The examples lie along the first axis\n"
      "of each tensor, and a batch has a part of each. A `for` loop takes the rest of the current\n"
      "epoch. With several `ranks`, which need one seed, each gets a share of every batch.")
      .def("__init__", construct, "tensors"_a, "batch_size"_a, nb::kw_only(),
           "shuffle"_a = defaults.shuffle, "drop_last"_a = defaults.drop_last,
           "seed"_a = nb::none(), "rank"_a = defaults.rank, "ranks"_a = defaults.ranks)
      .def("next", next_batch, "The next batch. After an epoch's last comes the first of the next.")
      .def("__iter__", rest_of_epoch)
      .def("__len__", &Batches::size)
      .def_prop_ro("epoch", &Batches::epoch, "How many epochs are complete.")
      .def_prop_ro("position", &Batches::position, "How many batches this epoch has given.")
      .def(
          "state_dict", [](const Batches& self) { return to_dict(self.state_dict()); },
          "Where it stands.")
      .def(
          "load_state_dict",
          [](Batches& self, TensorMapping state) {
            self.load_state_dict(to_tensor_dict(kBatchesOp, state));
          },
          "state_dict"_a, "Goes on from there. The numbers of examples and batches must fit.");
}

}  // namespace frit::python
