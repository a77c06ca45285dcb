#include "distributed/job.hpp"

#include <algorithm>
#include <limits>
#include <set>

#include "base/error.hpp"
#include "frit/evaluation.hpp"
#include "internal/info.hpp"
#include "platform/process.hpp"

namespace frit::distributed {
namespace {

using platform::environment_number;

void refuse_launcher_if(bool is_foreign, const char* variable) {
  if (!is_foreign) return;
  fail<DeviceError>(
      "distributed.init: {} says that this is one of several processes, but frit joins only those "
      "of Open MPI's mpirun. Use that alone, or unset {} if each process is meant to work by "
      "itself.",
      variable, variable);
}

/// How many processes `mpirun` has started, or 0. Under another launcher, each process would train
/// alone without a word.
long count_processes() {
  const long count = environment_number("OMPI_COMM_WORLD_SIZE");
  // Those of torchrun and its like, which mpirun may have started in turn.
  for (const char* size : {"WORLD_SIZE", "LOCAL_WORLD_SIZE"})
    refuse_launcher_if(environment_number(size) > std::max(count, 1L), size);
  if (count > 0) return count;  // It inherits the variables of a scheduler that it runs under.
  for (const char* size : {"PMI_SIZE", "MPI_LOCALNRANKS", "MV2_COMM_WORLD_SIZE",
                           "SLURM_STEP_NUM_TASKS", "FLUX_JOB_SIZE", "HOROVOD_SIZE"})
    refuse_launcher_if(environment_number(size) > 1, size);
  // Some launchers give only a rank.
  for (const char* rank : {"PMIX_RANK", "PMI_RANK", "PMI_ID", "PALS_RANKID", "ALPS_APP_PE"})
    refuse_launcher_if(environment_number(rank) > 0, rank);
  return 0;
}

/// FNV-1a, which unlike `std::hash` is the same on every machine.
std::uint64_t digest_of(std::string_view text) {
  std::uint64_t digest = 0xcbf29ce484222325;
  for (const char each : text) digest = (digest ^ static_cast<unsigned char>(each)) * 0x100000001b3;
  return digest;
}

/// The same for two processes that use one GPU, and never 0.
std::uint64_t identity_of(Device gpu) { return digest_of(internal::uuid_of(gpu)) | 1; }

Round plan_round(Pattern pattern, std::byte* source, std::byte* target, std::int64_t bytes,
                 int rank, int size, int root) {
  Round round;
  for (int peer = 0; peer < size; ++peer) {
    if (pattern != Pattern::kScatter || rank == root)
      round.sends.push_back(
          {peer, source + (pattern == Pattern::kGather ? 0 : peer * bytes), bytes});
    if (pattern != Pattern::kScatter)
      round.receives.push_back({peer, target + peer * bytes, bytes});
  }
  if (pattern == Pattern::kScatter) round.receives.push_back({root, target, bytes});
  return round;
}

}  // namespace

Job* Job::current() {
  // Never destroyed, since it tells the other ranks when this process ends.
  static Job* const job = []() -> Job* {
    if (count_processes() <= 1) return nullptr;
    try {
      return new Job();
    } catch (const DeviceError& error) {
      fail<DeviceError>(
          "distributed.init: mpirun started this process, but {}. Install Open MPI, or name its "
          "folder in FRIT_DRIVER_PATH.",
          error.what());
    }
  }();
  return job;
}

Job::Job()
    : mpi_([] { current()->leave(); }),
      process_(platform::process_id()),
      notices_(static_cast<std::size_t>(mpi_.size)) {}

void Job::check_usable(const Call& call) const {
  if (process_ != platform::process_id())
    fail<DeviceError>("{}: a forked child is no rank of the job.", call.op);
  if (!problem_.empty()) fail<DeviceError>("{}: {}", call.op, problem_);
}

void Job::give_up(const Call& call) {
  problem_ = fmt::format(
      "rank {} waited {} s for the others in {}, and gave up. Do all ranks call it? If so, raise "
      "init's timeout.",
      rank(), call.timeout, call.op);
  fail<DeviceError>("{}: {}", call.op, problem_);
}

void Job::announce(const Call& call, Status status, std::uint64_t gpu) {
  check_usable(call);
  const std::string text = call.op + call.details;
  own_ = {status, gpu, digest_of(text)};
  text.copy(own_.text.data(), own_.text.size() - 1);
  problem_ = "an earlier collective was interrupted, so the ranks are out of step.";
  if (!mpi_.gather(std::as_bytes(std::span(&own_, 1)),
                   reinterpret_cast<std::byte*>(notices_.data()), call.timeout,
                   [&] { mailbox_.collect(); }))
    give_up(call);
  problem_.clear();
  const auto ended = std::ranges::find(notices_, Status::kEnded, &Notice::status);
  if (ended == notices_.end()) return;
  problem_ = fmt::format("rank {} has ended, so the job cannot go on.", ended - notices_.begin());
  is_over_ = true;
}

void Job::check_notices(const Call& call) {
  check_usable(call);
  const auto failed = std::ranges::find(notices_, Status::kFailed, &Notice::status);
  if (failed != notices_.end()) {
    fail<DeviceError>("{}: rank {} failed in {}", call.op, failed - notices_.begin(),
                      failed->text.data());
  }
  const Notice& first = notices_[0];
  const auto other = std::ranges::find_if(
      notices_, [&](const Notice& each) { return each.digest != first.digest; });
  if (other == notices_.end()) return;
  fail<ValueError>("{}: the ranks disagree. Rank 0 called {}, but rank {} called {}.", call.op,
                   first.text.data(), other - notices_.begin(), other->text.data());
}

void Job::agree(const Call& call) {
  const std::scoped_lock lock(mutex_);
  announce(call, Status::kReady);
  check_notices(call);
}

bool Job::all_called(std::string_view op) const {
  return std::ranges::all_of(notices_, [&](const Notice& each) {
    return std::string_view(each.text.data()).starts_with(op);
  });
}

void Job::reporting_failure(const Call& call, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    report_failure(call, error);
    throw;
  }
}

void Job::report_failure(const Call& call, const Error& error) noexcept {
  const std::scoped_lock lock(mutex_);
  try {
    announce({call.op, fmt::format(": {}", error.what()), call.timeout}, Status::kFailed);
  } catch (const std::exception&) {
    return;  // An interrupt, or a job that is broken: the others find out when this rank ends.
  }
}

bool Job::can_use_nccl(Device device) const {
  return device.kind() == "cuda" && (nccl_ ? nccl_->device() == device : Nccl::is_found());
}

bool Job::have_own_gpus() const {
  std::set<std::uint64_t> gpus{0};
  return std::ranges::all_of(notices_,
                             [&](const Notice& each) { return gpus.insert(each.gpu).second; });
}

void Job::move_on_host(const Call& call, const Round& round) {
  problem_ = "an earlier collective failed half way.";
  if (!mpi_.run(round, call.timeout)) give_up(call);
  problem_.clear();
}

void Job::start_nccl(const Call& call, Device device) {
  if (rank() == 0) reporting_failure(call, [&] { nccl_id_ = Nccl::new_id(); });
  agree(call);
  auto* const id = reinterpret_cast<std::byte*>(&nccl_id_);
  Round round;
  for (int peer = 1; peer < size() && rank() == 0; ++peer)
    round.sends.push_back({peer, id, sizeof(nccl_id_)});
  if (rank() != 0) round.receives.push_back({0, id, sizeof(nccl_id_)});
  move_on_host(call, round);
  problem_ = "NCCL failed to start.";
  nccl_.emplace(device, nccl_id_, rank(), size());
  problem_.clear();
}

Tensor Job::exchange(const Call& call, const Tensor& x, Pattern pattern, const Shape& shape,
                     int root) {
  const std::scoped_lock lock(mutex_);
  // All that can fail on one rank alone comes before an agreement.
  internal::Block source{}, target{};
  const auto make_blocks = [&](Device device) {
    reporting_failure(call, [&] {
      if (pattern != Pattern::kScatter || rank() == root)
        source = internal::block_of(x.to_device(device));
      target = internal::new_block(shape, x.dtype(), device);
    });
  };
  const bool offers_nccl = can_use_nccl(x.device());
  make_blocks(offers_nccl ? x.device() : "cpu");
  announce(call, Status::kReady, offers_nccl ? identity_of(x.device()) : 0);
  check_notices(call);
  const bool uses_nccl = have_own_gpus();
  if (!uses_nccl && std::ranges::any_of(notices_, &Notice::gpu)) {
    if (offers_nccl) make_blocks("cpu");
    agree(call);
  }
  if (x.size() == 0) return target.tensor.to_device(x.device());
  const std::int64_t bytes = bytes_of(target.tensor) / (pattern == Pattern::kScatter ? 1 : size());
  const Round round =
      plan_round(pattern, source.address, target.address, bytes, rank(), size(), root);
  if (uses_nccl && !nccl_) start_nccl(call, x.device());
  if (uses_nccl && nccl_) {
    problem_ = "NCCL failed in an earlier collective.";
    nccl_->run(round);
    problem_.clear();
    return target.tensor;
  }
  in_transit_ = {source.tensor, target.tensor};
  move_on_host(call, round);
  in_transit_.clear();
  return target.tensor.to_device(x.device());
}

void Job::wait_for_peer(const Call& call, int peer, const std::function<bool()>& is_done) {
  const auto poll = [&] {
    mailbox_.collect();
    return is_done();
  };
  if (Mpi::wait_until(poll, call.timeout, true)) return;
  fail<DeviceError>(
      "{}: rank {} waited {} s for rank {}, and gave up. Does that make the matching call? If so, "
      "raise init's timeout.",
      call.op, rank(), call.timeout, peer);
}

void Job::send(const Call& call, const Tensor& x, int peer) {
  const internal::Block block = internal::block_of(x.to_device("cpu"));
  const std::scoped_lock lock(mutex_);
  check_usable(call);
  mailbox_.collect();
  if (mailbox_.has_ended(peer)) fail<DeviceError>("send: rank {} has ended.", peer);
  mailbox_.post(block, peer);
  wait_for_peer(call, peer, [&] { return mailbox_.has_sent(); });
}

Tensor Job::receive(const Call& call, int peer) {
  const std::scoped_lock lock(mutex_);
  check_usable(call);
  std::optional<Tensor> x;
  wait_for_peer(call, peer, [&] {
    x = mailbox_.take(peer);
    return x || mailbox_.is_drained(peer);
  });
  if (!x) fail<DeviceError>("recv: rank {} has ended, and has sent nothing more.", peer);
  return *x;
}

// Like MPI_Finalize, it waits for the others however long they take. Each then either ends too, or
// learns from its next collective that this rank has.
void Job::leave() noexcept {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  try {
    if (lock && problem_.empty()) {
      mailbox_.close();
      announce({"exit", "", std::numeric_limits<double>::infinity()}, Status::kEnded);
    }
  } catch (const std::exception&) {
    is_over_ = false;
  }
  if (!is_over_) Mpi::abandon();
}

}  // namespace frit::distributed

std::string frit::info() {
  const std::vector<Device> all = devices();
  const bool has_cuda = std::ranges::count(all, "cuda", &Device::kind) > 0;
  return fmt::format("{}LAPACK: {}\nMPI: {}\n{}", internal::describe_engine(),
                     internal::describe_lapack(), distributed::Mpi::describe(),
                     has_cuda ? "NCCL: " + distributed::Nccl::describe() + "\n" : "");
}
