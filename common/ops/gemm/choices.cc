#include "common/ops/gemm/choices.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>

#include "common/runtime/status_macros.h"

namespace lockstep {
namespace {

constexpr size_t kMostChoices = 4096;

template <typename Number>
int64_t Word(Number number) {
  return static_cast<int64_t>(number);
}

// Of an address, only its alignment counts, and whether it is null.
template <typename Element>
int64_t Word(Element* pointer) {
  return pointer == nullptr ? -1 : static_cast<int64_t>(reinterpret_cast<uintptr_t>(pointer) % 16);
}

template <typename Number>
int64_t Word(std::optional<Number> number) {
  return number.has_value() ? Word(*number) : INT64_MIN;
}

template <typename... Fields>
std::array<int64_t, sizeof...(Fields)> Words(Fields... fields) {
  return {Word(fields)...};
}

// The bindings name every field, so that a new one does not compile until it is in the key.
GemmChoices::Key KeyOf(const GemmArgs& args, int compute_units, int64_t room) {
  const auto& [m, n, k, input_type, output_type, a, lda, trans_a, b, ldb, trans_b, c, ldc, numerics,
               instruction, k_pack, a_scale, b_scale, bias, bias_type, a_tiles, b_tiles, batch,
               a_batch_stride, b_batch_stride, c_batch_stride, bias_batch_stride, split_k,
               workspace, workspace_bytes, b_type, groups] = args;
  const auto& [a_kind, a_data, a_order, a_ld, a_stride, a_type] = a_scale;
  const auto& [b_kind, b_data, b_order, b_ld, b_stride, b_scale_type] = b_scale;
  const auto [count, offsets, a_indices, a_rows] = groups.value_or(GemmGroups{.count = -1});
  const MatrixShape shape = instruction.value_or(MatrixShape());
  // `room` stands for the workspace, and nothing is chosen by where the offsets lie.
  return Words(m, n, k, input_type, output_type, a, lda, trans_a, b, ldb, trans_b, c, ldc, numerics,
               instruction.has_value(), shape.m, shape.n, shape.k, k_pack, a_kind, a_data, a_order,
               a_ld, a_stride, a_type, b_kind, b_data, b_order, b_ld, b_stride, b_scale_type, bias,
               bias_type, a_tiles.extent, a_tiles.depth, b_tiles.extent, b_tiles.depth, batch,
               a_batch_stride, b_batch_stride, c_batch_stride, bias_batch_stride, split_k, b_type,
               count, a_indices, a_rows, compute_units, room);
}

}  // namespace

absl::StatusOr<GemmChoice> GemmChoices::Select(std::span<const GemmKernel> kernels,
                                               const GemmArgs& args, int compute_units,
                                               int64_t workspace_bytes) {
  if (kernels.data() != table_.data() || kernels.size() != table_.size()) {
    return SelectGemmKernel(kernels, args, compute_units, workspace_bytes);
  }
  const Key key = KeyOf(args, compute_units, workspace_bytes);
  const std::scoped_lock lock(mutex_);
  if (const auto known = known_.find(key); known != known_.end()) return known->second;
  LOCKSTEP_ASSIGN_OR_RETURN(const GemmChoice choice,
                            SelectGemmKernel(kernels, args, compute_units, workspace_bytes));
  if (known_.size() == kMostChoices) known_.clear();
  known_.emplace(key, choice);
  return choice;
}

}  // namespace lockstep
