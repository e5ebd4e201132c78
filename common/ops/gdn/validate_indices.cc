// Checks the contents of the gated delta net's index arrays, on the host.
#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "common/device/layout.h"
#include "common/gdn.h"
#include "common/ops/gdn/validation.h"
#include "common/runtime/index_array.h"
#include "common/runtime/status_macros.h"

namespace lockstep {
namespace {

using Entries = std::vector<int32_t>;

// Row by row, without the gaps. A null array has no entries.
absl::StatusOr<Entries> Download(const char* name, const int32_t* array, int64_t rows,
                                 int64_t row_stride, hipStream_t stream, int64_t width = 1,
                                 int64_t entry_stride = 1) {
  if (array == nullptr || rows == 0 || width == 0) return Entries();
  LOCKSTEP_ASSIGN_OR_RETURN(
      const Entries span,
      DownloadIndices(name, array, (rows - 1) * row_stride + (width - 1) * entry_stride + 1,
                      stream));
  Entries entries(rows * width);
  for (int64_t i = 0; i < rows * width; ++i)
    entries[i] = span[i / width * row_stride + i % width * entry_stride];
  return entries;
}

// Gives each sequence's length.
absl::StatusOr<std::vector<int64_t>> ValidateLengths(const GdnBatch& batch, int64_t stride,
                                                     hipStream_t stream) {
  std::vector<int64_t> lengths(batch.sequences, GdnTokensPerRun(batch));
  LOCKSTEP_ASSIGN_OR_RETURN(const Entries starts, Download("batch.cu_seqlens", batch.cu_seqlens,
                                                           batch.sequences + 1, stride, stream));
  for (int64_t n = 0; n < std::ssize(starts); ++n) {
    const int64_t before = n == 0 ? 0 : starts[n - 1];
    if (starts[n] < before || starts[n] > batch.total_tokens) {
      return CheckGdnRange(absl::StrCat("cu_seqlens[", n, "]"), starts[n], before,
                           batch.total_tokens);
    }
    if (n == 0) continue;
    lengths[n - 1] = starts[n] - before;
    if (batch.max_length.has_value() && lengths[n - 1] > *batch.max_length) {
      return InvalidGdn("cu_seqlens[", n, "] = ", starts[n], " ends a sequence of ", lengths[n - 1],
                        " tokens, but batch.max_length = ", *batch.max_length);
    }
  }
  return lengths;
}

bool IsPadding(int32_t index, bool zero_is_padding) {
  return index == kGdnPaddingIndex || (zero_is_padding && index == 0);
}

absl::Status OutsidePool(const std::string& entry, int64_t slots) {
  return InvalidGdn(entry, " is neither one of the pool's ", slots, " slots nor the padding index ",
                    kGdnPaddingIndex);
}

// From each slot to its sequence.
using Owners = std::map<int64_t, int64_t>;

absl::StatusOr<Owners> ValidateSlots(const GdnState& state, int64_t sequences, int64_t stride,
                                     bool zero_is_padding, hipStream_t stream) {
  LOCKSTEP_ASSIGN_OR_RETURN(const Entries slots,
                            Download("state.indices", state.indices, sequences, stride, stream));
  Owners owners;
  for (int64_t n = 0; n < std::ssize(slots); ++n) {
    if (IsPadding(slots[n], zero_is_padding)) continue;
    const auto entry = [&] { return absl::StrCat("state.indices[", n, "] = ", slots[n]); };
    if (slots[n] < 0 || slots[n] >= state.pool_slots) return OutsidePool(entry(), state.pool_slots);
    if (const auto [owner, is_new] = owners.emplace(slots[n], n); !is_new) {
      return InvalidGdn(entry(), " repeats entry ", owner->second);
    }
  }
  return owners;
}

// Only the entries that the call uses count: those of checkpoints that a sequence reaches, and the
// one that it starts from.
class CheckpointTable {
 public:
  CheckpointTable(const GdnArgs& args, Entries indices, Entries accepted,
                  const Owners& state_owners)
      : args_(args),
        table_(args.checkpoints),
        indices_(std::move(indices)),
        accepted_(std::move(accepted)),
        state_owners_(state_owners) {}

  absl::Status ValidateRow(int64_t n, int64_t length) {
    const int64_t start = Accepted(n);
    LOCKSTEP_RETURN_IF_ERROR(
        CheckGdnRange(absl::StrCat("checkpoints.accepted[", n, "]"), start, 0, table_.width));
    if (indices_.empty()) return absl::OkStatus();
    const bool is_prompt = table_.every == 1 && length > table_.width;
    const int64_t stored = is_prompt ? 0 : std::min(table_.width, length / table_.every);
    for (int64_t j = 0; j < stored; ++j) LOCKSTEP_RETURN_IF_ERROR(ValidateEntry(n, j));
    return start > stored ? ValidateEntry(n, start - 1) : absl::OkStatus();
  }

 private:
  int64_t Accepted(int64_t n) const { return accepted_.empty() ? 0 : accepted_[n]; }

  // The sequence that has its own state in that slot of the checkpoints' pool, or -1.
  int64_t StateOwner(int64_t slot) const {
    const GdnState& state = args_.state;
    const bool is_written = table_.states == state.output;
    if (table_.states == nullptr || (!is_written && table_.states != state.input)) return -1;
    if (state.indices == nullptr) {
      // A sequence that starts from a checkpoint does not read its own slot.
      return slot < args_.batch.sequences && (is_written || Accepted(slot) == 0) ? slot : -1;
    }
    const auto owner = state_owners_.find(slot);
    return owner == state_owners_.end() ? -1 : owner->second;
  }

  absl::Status ValidateEntry(int64_t n, int64_t j) {
    const int32_t index = indices_[table_.consecutive ? n : n * table_.width + j];
    if (IsPadding(index, args_.zero_is_padding)) return absl::OkStatus();
    const int64_t slot = table_.consecutive ? index * table_.width + j : index;
    const auto entry = [&] {
      return absl::StrCat("checkpoints.indices[", n,
                          table_.consecutive ? "" : absl::StrCat(", ", j), "] = ", index);
    };
    if (slot < 0 || slot >= table_.pool_slots) return OutsidePool(entry(), table_.pool_slots);
    if (const auto [owner, is_new] = owners_.emplace(slot, n); !is_new) {
      return InvalidGdn(entry(), " repeats a checkpoint of sequence ", owner->second);
    }
    const int64_t owner = StateOwner(slot);
    if (owner < 0 || (owner == n && table_.every == 1)) return absl::OkStatus();
    return InvalidGdn(entry(), " is the slot of sequence ", owner, "'s state");
  }

  const GdnArgs& args_;
  const GdnCheckpoints& table_;
  Entries indices_;
  Entries accepted_;
  const Owners& state_owners_;
  Owners owners_;
};

absl::Status ValidateCheckpoints(const GdnArgs& args, const std::vector<int64_t>& lengths,
                                 const Owners& state_owners, hipStream_t stream) {
  const GdnCheckpoints& table = args.checkpoints;
  if (table.every == 0) return absl::OkStatus();
  const GdnIndexStrides strides = GdnIndexStridesOf(args);
  const int64_t sequences = args.batch.sequences;
  LOCKSTEP_ASSIGN_OR_RETURN(Entries accepted, Download("checkpoints.accepted", table.accepted,
                                                       sequences, strides.accepted, stream));
  LOCKSTEP_ASSIGN_OR_RETURN(
      Entries indices,
      Download("checkpoints.indices", table.indices, sequences, strides.checkpoint_rows, stream,
               table.consecutive ? 1 : table.width, strides.checkpoint_entries));
  CheckpointTable rows(args, std::move(indices), std::move(accepted), state_owners);
  std::vector<bool> pads(sequences, args.state.indices != nullptr);
  for (const auto& [slot, n] : state_owners) pads[n] = false;
  for (int64_t n = 0; n < sequences; ++n) {
    if (!pads[n]) LOCKSTEP_RETURN_IF_ERROR(rows.ValidateRow(n, lengths[n]));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ValidateGdnIndices(const GdnArgs& args, hipStream_t stream) {
  LOCKSTEP_RETURN_IF_ERROR(ValidateGdn(args));
  const GdnIndexStrides strides = GdnIndexStridesOf(args);
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<int64_t> lengths,
                            ValidateLengths(args.batch, strides.cu_seqlens, stream));
  LOCKSTEP_ASSIGN_OR_RETURN(const Owners owners,
                            ValidateSlots(args.state, args.batch.sequences, strides.state_indices,
                                          args.zero_is_padding, stream));
  return ValidateCheckpoints(args, lengths, owners, stream);
}

absl::Status ValidateGdnScanIndices(const GdnScanArgs& args, hipStream_t stream) {
  LOCKSTEP_RETURN_IF_ERROR(ValidateGdn(args));
  LOCKSTEP_ASSIGN_OR_RETURN(const std::vector<int64_t> lengths,
                            ValidateLengths(args.batch, 1, stream));
  int64_t chunks = 0;
  for (const int64_t length : lengths) chunks += CeilDiv(length, kGdnChunkTokens);
  LOCKSTEP_RETURN_IF_ERROR(ValidateGdnRoom(args, chunks));
  return ValidateSlots(args.state, args.batch.sequences, 1, false, stream).status();
}

}  // namespace lockstep
