#include "runtime/cluster.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "doctor/cluster_plugins.h"
#include "runtime/launch.h"

namespace tinyrt {
namespace {

template <typename Slot, typename... Arguments>
absl::Status Call(Slot slot, Arguments... arguments) {
  tinyrt_message why;
  why.text[0] = '\0';
  const int code = slot(arguments..., &why);
  return FromAbi(code, why);
}

// Connects when it is first asked, which all ranks do for their first plan. By then they have
// agreed to use GPUs, and the backend has made this rank's current.
class NcclReducer {
 public:
  NcclReducer(const Cluster& cluster, LogSink log) : cluster_(cluster), log_(std::move(log)) {}

  int operator()(std::span<const tinyrt_sum> sums, void* stream, tinyrt_message* why) {
    if (!connected_) {
      connected_ = Connect();
      if (!connected_->ok() && cluster_.ranks().rank == 0)
        log_(Cat("tinyrt: gradients go through MPI in host memory, which is slower: ",
                 MessageOf(*connected_)));
    }
    if (connected_->ok())
      return sums.empty() ? TINYRT_OK
                          : nccl_->sum(link_.get(), sums.data(), sums.size(), stream, why);
    CopyText("no NCCL", why->text);
    return TINYRT_UNSUPPORTED;
  }

 private:
  // The first failure on any rank.
  absl::Status OnAll(const absl::Status& own) const {
    ASSIGN_OR_RETURN(const std::vector<std::string> failures, cluster_.Gather(MessageOf(own)));
    for (size_t rank = 0; rank < failures.size(); ++rank) {
      if (!failures[rank].empty()) return Unsupported("on rank ", rank, ", ", failures[rank]);
    }
    return absl::OkStatus();
  }

  absl::Status Connect() {
    const absl::StatusOr<const plugin::NcclTable*> loaded = LoadNccl();
    RETURN_IF_ERROR(OnAll(loaded.status()));
    nccl_ = *loaded;
    plugin::NcclTable::Id id{};
    RETURN_IF_ERROR(
        OnAll(cluster_.ranks().rank == 0 ? Call(nccl_->make_id, &id) : absl::OkStatus()));
    RETURN_IF_ERROR(cluster_.Broadcast(id.data(), id.size()));
    void* link = nullptr;
    const absl::Status status = Call(nccl_->connect, &id, &cluster_.ranks(), &link);
    if (status.ok()) link_.reset(link, nccl_->disconnect);
    return OnAll(
        status.ok()
            ? status
            : Unsupported(MessageOf(status),
                          "; NCCL needs a GPU for each rank, and NCCL_DEBUG=WARN says more"));
  }

  const Cluster& cluster_;
  LogSink log_;
  std::optional<absl::Status> connected_;
  const plugin::NcclTable* nccl_ = nullptr;
  std::shared_ptr<void> link_;
};

}  // namespace

absl::StatusOr<const Cluster*> Cluster::Join() {
  const std::optional<Launch> launch = FindLaunch();
  if (!launch) return nullptr;
  const auto join = [&]() -> absl::StatusOr<Cluster> {
    Cluster cluster;
    ASSIGN_OR_RETURN(cluster.mpi_, LoadMpi());
    RETURN_IF_ERROR(Call(cluster.mpi_->join, &cluster.ranks_));
    if (launch->Agrees(cluster.ranks_.count)) return cluster;
    return Unsupported(
        "MPI sees ", cluster.ranks_.count,
        " rank(s). Use the mpirun of the MPI that tinyrt was built with, or srun --mpi=pmix. "
        "To run alone, unset those variables");
  };
  static const auto* const kJoined = new absl::StatusOr<Cluster>(join());
  if (!kJoined->ok())
    return About(Cat("a launcher started this process (", launch->variables,
                     "), but it cannot join the others"),
                 kJoined->status());
  return (*kJoined)->ranks_.count > 1 ? &**kJoined : nullptr;
}

Share Cluster::ShareOf(int64_t items) const {
  const int64_t each = items / ranks_.count;
  const int64_t extra = items % ranks_.count;
  return {ranks_.rank * each + std::min<int64_t>(ranks_.rank, extra),
          each + (ranks_.rank < extra ? 1 : 0)};
}

absl::Status Cluster::Sum(std::span<float> values) const {
  const tinyrt_sum sum = {values.data(), values.data(), values.size()};
  return Call(mpi_->sum, &sum, size_t{1});
}

absl::Status Cluster::Broadcast(void* data, size_t bytes) const {
  return Call(mpi_->broadcast, data, bytes, 0);
}

absl::StatusOr<std::string> Cluster::Send(std::string text, int from) const {
  size_t size = text.size();
  RETURN_IF_ERROR(Call(mpi_->broadcast, &size, sizeof(size), from));
  text.resize(size);
  RETURN_IF_ERROR(Call(mpi_->broadcast, text.data(), size, from));
  return text;
}

absl::StatusOr<std::string> Cluster::Broadcast(const absl::StatusOr<std::string>& own) const {
  int code = own.ok() ? 0 : static_cast<int>(CodeOf(own.status()));
  RETURN_IF_ERROR(Broadcast(&code, sizeof(code)));
  ASSIGN_OR_RETURN(std::string text, Send(own.ok() ? *own : MessageOf(own.status()), 0));
  if (code != 0) return Fail(static_cast<ErrorCode>(code), text);
  return text;
}

absl::StatusOr<std::vector<std::string>> Cluster::Gather(const std::string& own) const {
  std::vector<std::string> texts;
  for (int rank = 0; rank < ranks_.count; ++rank) {
    ASSIGN_OR_RETURN(texts.emplace_back(), Send(own, rank));
  }
  return texts;
}

Reducer Cluster::ReducerFor(const DeviceEntry& entry, const LogSink& log) const {
  if (entry.info.backend == "cuda") return NcclReducer(*this, log);
  if (entry.backend.allocate != nullptr) {
    return [](std::span<const tinyrt_sum> /*sums*/, void* /*stream*/, tinyrt_message* why) -> int {
      CopyText("nothing sums this device's memory over the ranks", why->text);
      return TINYRT_UNSUPPORTED;
    };
  }
  return [mpi = mpi_](std::span<const tinyrt_sum> sums, void* /*stream*/, tinyrt_message* why) {
    return mpi->sum(sums.data(), sums.size(), why);
  };
}

}  // namespace tinyrt
