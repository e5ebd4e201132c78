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
absl::Status ValidateCheckpoints(const GdnArgs& args, const std::vector<int64_t>& lengths,
                                 const Owners& state_owners, hipStream_t stream) {
  const GdnCheckpoints& table = args.checkpoints;
  const GdnIndexStrides strides = GdnIndexStridesOf(args);
  const int64_t sequences = args.batch.sequences;
  LOCKSTEP_ASSIGN_OR_RETURN(const Entries accepted, Download("checkpoints.accepted", table.accepted,
                                                             sequences, strides.accepted, stream));
  LOCKSTEP_ASSIGN_OR_RETURN(
      const Entries indices,
      Download("checkpoints.indices", table.indices, sequences, strides.checkpoint_rows, stream,
               table.consecutive ? 1 : table.width, strides.checkpoint_entries));
  const bool shares_pool = table.states != nullptr &&
                           (table.states == args.state.input || table.states == args.state.output);
  const auto state_owner = [&](int64_t slot) -> int64_t {
    if (!shares_pool) return -1;
    if (args.state.indices == nullptr) {
      // Sequences that all start from checkpoints have no use for their own slots.
      const bool is_read = slot < sequences && (accepted.empty() || accepted[slot] == 0);
      return is_read || (slot < sequences && table.states == args.state.output) ? slot : -1;
    }
    const auto owner = state_owners.find(slot);
    return owner == state_owners.end() ? -1 : owner->second;
  };

  std::vector<bool> has_slot(sequences);
  for (const auto& [slot, n] : state_owners) has_slot[n] = true;
  Owners owners;
  for (int64_t n = 0; n < sequences && table.every != 0; ++n) {
    if (args.state.indices != nullptr && !has_slot[n]) continue;
    const int64_t start = accepted.empty() ? 0 : accepted[n];
    LOCKSTEP_RETURN_IF_ERROR(
        CheckGdnRange(absl::StrCat("checkpoints.accepted[", n, "]"), start, 0, table.width));
    const bool is_prompt = table.every == 1 && lengths[n] > table.width;
    const int64_t stored = is_prompt ? 0 : std::min(table.width, lengths[n] / table.every);
    for (int64_t j = 0; j < std::max(stored, start) && !indices.empty(); ++j) {
      const int32_t index = indices[table.consecutive ? n : n * table.width + j];
      if ((j >= stored && j != start - 1) || IsPadding(index, args.zero_is_padding)) continue;
      const int64_t slot = table.consecutive ? index * table.width + j : index;
      const auto entry = [&] {
        return absl::StrCat("checkpoints.indices[", n,
                            table.consecutive ? "" : absl::StrCat(", ", j), "] = ", index);
      };
      if (slot < 0 || slot >= table.pool_slots) return OutsidePool(entry(), table.pool_slots);
      if (const auto [owner, is_new] = owners.emplace(slot, n); !is_new) {
        return InvalidGdn(entry(), " repeats a checkpoint of sequence ", owner->second);
      }
      if (const int64_t owner = state_owner(slot); owner >= 0 && (owner != n || table.every != 1)) {
        return InvalidGdn(entry(), " is the slot of sequence ", owner, "'s state");
      }
    }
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
