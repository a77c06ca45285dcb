#pragma once

// What all optimisers share. A step is `optimizer.step(backward(loss))`.

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "frit/autodiff.hpp"
#include "frit/detail/checked_index.hpp"
#include "frit/nn/definition.hpp"
#include "frit/nn/module.hpp"
#include "frit/optim/schedules.hpp"
#include "frit/tensor_dict.hpp"

#pragma GCC visibility push(default)
namespace frit::detail {
struct OptimizerAccess;

/// The processes among which an optimiser's state is divided. All must make the same calls.
class Sharding {
 public:
  Sharding(int own_rank, int count) : rank(own_rank), size(count) {}
  virtual ~Sharding() = default;

  /// Replaces each value with that of the rank that owns it.
  virtual void share(std::vector<Tensor>& values, const std::vector<int>& owners) const = 0;
  /// The entries of all ranks, in the host's memory: for all, or only for the first.
  virtual TensorDict collect(const TensorDict& own, bool everywhere) const = 0;
  /// The others wait for it, and throw if it does.
  virtual void on_first_rank(const char* op, const std::function<void()>& work) const = 0;

  const int rank, size;
};

/// Whose part of a sharded optimiser's state is wanted, and where.
enum class Collected : std::uint8_t { kOwnPart, kOnFirstRank, kEverywhere };

}  // namespace frit::detail

namespace frit::optim {

/// Parameters for an optimiser, with the names by which a saved state finds them again. One that
/// `Module::parameters` listed has its path in that module, and any other has none.
struct Parameters {
  Parameters(const std::vector<nn::Parameter>& parameters);
  Parameters(std::initializer_list<nn::Parameter> parameters)
      : Parameters(std::vector(parameters)) {}
  /// Under the given names.
  Parameters(nn::Named<nn::Parameter> parameters);

  nn::Named<nn::Parameter> named;
};

/// One parameter's part of a step, in the state's dtype.
struct Update {
  Tensor value, gradient;
  /// An entry is absent until a step has set it.
  TensorDict state;
  double lr = 0;
  /// 1 the first time that this parameter has a gradient.
  std::int64_t count = 0;
};

/// The entries of a parameter's state.
struct StateNames {
  /// Every step sets these, which start from zero.
  std::vector<std::string> always{};
  /// Only some steps set these.
  std::vector<std::string> optional{};
  /// The shape that a saved one of those must have. If this is null, it is its parameter's.
  Shape (*shape)(std::string_view name, const Shape& parameter, const Shape& saved) = nullptr;
  /// Whether it may have any others whose names start with "tensor." or "number.". Those keep their
  /// dtypes and shapes, and the second kind stays on the CPU.
  bool is_open = false;
  /// Whether each parameter's step needs the state of all, so that it cannot be sharded.
  bool is_joint = false;
};

/// What optimisers share. Their state is `float32` or wider, and lies beside its parameter. For a
/// half-precision parameter it includes a `float32` master copy, in which small steps add up. An
/// element that was given another value meanwhile goes on from that.
class Optimizer {
 public:
  virtual ~Optimizer() = default;

  /// Gives each parameter that has a gradient and is not frozen its new value, and evaluates those
  /// with the state: one kernel for each. It throws and changes nothing if none has a gradient, if
  /// the model has replaced one with a parameter that it lacks, or if an index behind the gradients
  /// is out of range. After any other failure, the step is finished on the next use.
  void step(const Gradients& gradients);

  /// Computes the loss from the parameters as they are.
  using Closure = std::function<Tensor()>;
  /// The same with the gradients of the closure's loss, which it returns.
  Tensor step(const Closure& closure) { return step_with(closure); }

  /// How many steps it has taken.
  std::int64_t steps() const { return steps_; }

  /// All its parameters, group after group.
  std::vector<nn::Parameter> parameters() const;

  /// The counts of steps, each parameter's name and state under its number, as in
  /// "state.0.exp_avg", and each group's options, except a schedule.
  TensorDict state_dict() const;

  /// Finds each parameter's state by its name. Those without a name, or with the same one, go by
  /// their order. An error lists every entry at fault, and after any error nothing has changed.
  void load_state_dict(const TensorDict& state);

 protected:
  struct Entry {
    std::string name;
    nn::Parameter parameter;
    std::size_t group = 0;
    std::int64_t count = 0;
    TensorDict state{};
    /// The rank that keeps the state, if it is sharded.
    int owner = 0;
  };

  /// `name` is what errors call it, and must outlive it.
  Optimizer(const char* name, StateNames state_names)
      : name_(name), state_names_(std::move(state_names)) {}
  Optimizer(const Optimizer&) = default;
  Optimizer& operator=(const Optimizer&) = default;

  const char* name() const { return name_; }
  /// Enters the parameters of the group with that number.
  void add_parameters(const Parameters& parameters, std::size_t group);

  std::vector<Entry>& entries() { return entries_; }
  /// The group's checked rate for the next step.
  double rate_now(std::size_t group) const;
  /// For an optimiser that takes a step in a way of its own.
  void count_step() { ++steps_; }

  virtual Tensor step_with(const Closure& closure);
  /// Throws if the group's options make no sense.
  virtual const Rate& checked_rate(std::size_t group) const = 0;
  /// The group's options as numbers. A schedule is left out.
  virtual TensorDict saved_options(std::size_t group) const = 0;
  /// Takes some of those for each group, or after an error none.
  virtual void load_options(const std::vector<TensorDict>& groups) = 0;
  /// Replaces the value and the state.
  virtual void apply(std::size_t group, Update& update) const = 0;

 private:
  friend struct detail::OptimizerAccess;

  /// `step`, but it leaves the tensors that it returns to be evaluated.
  std::vector<Tensor> lazy_step(const Gradients& gradients);
  void check_not_replaced(const Entry& entry, const Gradients& gradients) const;

  Update update_of(const Entry& entry, const Gradients& gradients, double lr) const;
  bool owns(const Entry& entry) const {
    return sharding_ == nullptr || entry.owner == sharding_->rank;
  }
  /// Gives the entries from `first` on to the ranks that have the least.
  void choose_owners(std::size_t first);

  /// With a model, names are the paths in that, and a parameter that it lacks has its value saved.
  TensorDict state_in(const nn::Module* model, detail::Collected collected) const;
  void load_state_in(const nn::Module* model, const TensorDict& state);
  std::vector<std::string> names_in(const nn::Module* model) const;

  const char* name_;
  StateNames state_names_;
  std::vector<Entry> entries_;
  std::size_t groups_ = 0;
  std::int64_t steps_ = 0;
  std::shared_ptr<const detail::Sharding> sharding_;
};

/// The optimiser that has these options. Use it as `SGD`, `Adam` and so on.
template <typename Options>
class OptimizerWith : public Optimizer {
 public:
  explicit OptimizerWith(const Parameters& parameters, const Options& options = {});

  /// Adds other parameters, with options of their own.
  void add_param_group(const Parameters& parameters, const Options& options);

  /// A group's options, which may be changed between steps. Throws `IndexError` past the last.
  Options& options(std::size_t group = 0) {
    return options_[detail::checked_index(name(), group, options_.size())];
  }

 private:
  const Rate& checked_rate(std::size_t group) const override;
  TensorDict saved_options(std::size_t group) const override;
  void load_options(const std::vector<TensorDict>& groups) override;
  void apply(std::size_t group, Update& update) const override;

  /// A deque, so that a reference from `options` outlives the adding of a group.
  std::deque<Options> options_;
};

}  // namespace frit::optim

namespace frit::detail {

/// What checkpoints and the bindings need of an optimiser. It is not for users.
struct OptimizerAccess {
  static std::vector<Tensor> lazy_step(optim::Optimizer& optimizer, const Gradients& gradients) {
    return optimizer.lazy_step(gradients);
  }
  static TensorDict state_in(const nn::Module& model, const optim::Optimizer& optimizer,
                             Collected collected) {
    return optimizer.state_in(&model, collected);
  }
  static void load_state_in(const nn::Module& model, optim::Optimizer& optimizer,
                            const TensorDict& state) {
    optimizer.load_state_in(&model, state);
  }
  /// Each rank keeps the state of its own parameters, and drops the rest.
  static void shard(optim::Optimizer& optimizer, std::shared_ptr<const Sharding> sharding);
  /// Null unless it is sharded.
  static const Sharding* sharding_of(const optim::Optimizer& optimizer) {
    return optimizer.sharding_.get();
  }
  /// Takes over the count of steps, and the state of each parameter that both have.
  static void inherit(optim::Optimizer& heir, const optim::Optimizer& old);
};

}  // namespace frit::detail
#pragma GCC visibility pop
