// One call of prefill, MHA, MLA or the merge, as the suite, `lockstep bench` and `lockstep run`
// describe it.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/attention.h"
#include "common/data_type.h"
#include "common/operator.h"
#include "common/prefill.h"
#include "conformance/support/random.h"
#include "conformance/support/tensor.h"

namespace lockstep::conformance {

// The width of MHA's queries and keys.
inline constexpr int64_t kMhaDim = 192;
inline constexpr int64_t kMlaDim = 576;
inline constexpr int64_t kMlaValueDim = 512;

// The scales on the device, by their names in call files.
enum Descale : uint8_t { kOfQ, kOfK, kOfV, kOfO };
inline constexpr std::array kDescaleNames = {"q_descale", "k_descale", "v_descale", "o_descale"};

struct Request {
  int64_t queries = 0;
  int64_t keys = 0;

  friend bool operator==(const Request&, const Request&) = default;
};

// How a tensor lies in memory, in elements. Strides are as tight as these allow.
struct HeadsPlace {
  bool head_major = false;
  int64_t pad = 0;  // After each vector.
  int64_t offset = 0;
  int64_t min_token_stride = 0;
  int64_t min_head_stride = 0;
  int64_t min_outer_stride = 0;
  bool straddles_4gib = false;
};

struct RopeProblem {
  double theta = 10000;
  double scale = 1;
  // If not 0, queries get random positions and requests random offsets, up to this.
  int64_t random_positions = 0;
};

// As they are drawn, the requests lie end to end. Once stored, q, k and v may have an outer axis,
// for the sequences of a dense batch or for pages, and have heads before tokens if their place
// does.
struct AttentionInputs {
  HostTensor q;                       // [queries, q_heads, dim]
  HostTensor k;                       // [keys, kv_heads, dim]
  HostTensor v;                       // [keys, kv_heads, ValueDim()], but empty in MLA.
  std::vector<int32_t> page_indices;  // Empty until k and v are stored as a pool of pages.
  // These are empty unless the problem has them.
  HostTensor sinks;
  HostTensor mask;
  std::vector<int32_t> mask_starts;
  std::vector<int32_t> q_positions;
  std::vector<int32_t> kv_position_offsets;
  HostTensor alibi_slopes;
  std::array<HostTensor, kDescaleNames.size()> descales;  // [requests or 1, kv_heads or 1]

  // 1 if there is none.
  float DescaleOf(Descale which, int64_t request, int64_t kv_head) const;
};

// Part of a tensor whose first axis is the tokens.
HostTensor TokensOf(const HostTensor& tensor, int64_t first, int64_t count);

// A field that PrefillArgs has too means the same.
struct AttentionProblem {
  std::vector<Request> requests;
  int64_t q_heads = 1;
  int64_t kv_heads = 1;
  int64_t dim = 128;
  std::optional<int64_t> v_dim;  // By default `dim`, but that of MHA or MLA for theirs.
  DataType type = DataType::kBf16;
  std::optional<DataType> kv_type;
  std::optional<DataType> output;
  std::optional<LseBase> lse = LseBase::kNatural;

  bool causal = false;
  std::optional<double> sm_scale;
  // 0 lets the library choose. There is a workspace unless `no_workspace` is set.
  int64_t parts = 1;
  bool no_workspace = false;
  Numerics numerics = Numerics::kFast;

  // Prefill's options.
  int64_t window_left = -1;
  int64_t window_right = -1;
  bool custom_mask = false;
  double soft_cap = 0;
  bool alibi = false;
  bool alibi_slopes = false;
  std::optional<RopeProblem> rope;
  bool sinks = false;
  double q_scale = 1;
  double k_scale = 1;
  double v_scale = 1;
  bool descales = false;

  // No index arrays: prefill's single request, or MHA's dense batch of equal requests.
  bool dense = false;
  int64_t page_size = 0;      // 0 without pages.
  bool block_table = false;   // In place of page lists.
  int64_t page_spread = 1;    // Only every so many pages of the pool exist.
  int64_t spare_tokens = 0;   // Before and after those that the requests own.
  bool loose_bounds = false;  // The longest request is said to have all tokens.
  // A dense request starts with this many more keys, which its window must hide. They are not
  // stored. A multiple of 32.
  int64_t hidden_keys = 0;
  HeadsPlace q;
  HeadsPlace k;
  HeadsPlace v;
  HeadsPlace o;  // Of the LSE too.

  // The rest is for the suite's data. Scaled q and k start as normal values of this deviation, and
  // scaled v of 1.
  double deviation = 1;
  // If not 0, one input in so many has any bits, and so no bound applies.
  int any_bits = 0;
  std::function<void(AttentionInputs&)> edit;
  // May change how k and v are addressed, if the data allows it.
  std::function<void(InputHeads& k, InputHeads& v)> alias;

  // Where results are known without the reference: the values that o repeats, how far it may stray
  // from them relative to their size, and the natural LSE.
  std::vector<double> answer;
  double answer_tolerance = 0;
  std::optional<double> lse_answer;

  int64_t ValueDim() const {
    return v_dim.value_or(dim == kMhaDim ? 128 : dim == kMlaDim ? kMlaValueDim : dim);
  }
  bool IsMla() const { return dim == kMlaDim && ValueDim() == kMlaValueDim; }
  bool IsMha() const { return ValueDim() != dim && !IsMla(); }
  DataType CacheType() const { return kv_type.value_or(type); }
  // That of the matrix instructions' operands.
  DataType ComputeType() const {
    return SizeOf(type) == 2 ? type : output == DataType::kF16 ? *output : DataType::kBf16;
  }
  DataType OutputType() const { return output.value_or(ComputeType()); }
  // An fp8 output saturates.
  double Saturated(double result) const;
  // In f32, if it is given.
  double SmScale() const;
  // The most queries and the most keys of any request.
  Request Longest() const;
  // [requests + 1]: the sums of `length` over the requests before each.
  std::vector<int32_t> Starts(const std::function<int64_t(const Request&)>& length) const;
  std::vector<int32_t> FirstPages() const;  // Likewise.
  std::string Describe() const;

  AttentionInputs Draw(Random& random) const;
  // All but q, k and v.
  void DrawOptions(Random& random, AttentionInputs& inputs) const;
};

// Prefill's options that are one number or flag: the name in call files, and the field in each
// struct. Descriptions, the call's arguments and `lockstep run` follow from this list.
template <typename Visit>
void ForEachScalarOption(Visit visit) {
  visit("window_left", &AttentionProblem::window_left, &PrefillArgs::window_left);
  visit("window_right", &AttentionProblem::window_right, &PrefillArgs::window_right);
  visit("logits_soft_cap", &AttentionProblem::soft_cap, &PrefillArgs::logits_soft_cap);
  visit("alibi", &AttentionProblem::alibi, &PrefillArgs::alibi);
  visit("q_scale", &AttentionProblem::q_scale, &PrefillArgs::q_scale);
  visit("k_scale", &AttentionProblem::k_scale, &PrefillArgs::k_scale);
  visit("v_scale", &AttentionProblem::v_scale, &PrefillArgs::v_scale);
}

struct MergeProblem {
  int64_t parts = 3;
  int64_t tokens = 21;
  int64_t heads = 3;
  int64_t dim = 128;
  DataType part_type = DataType::kBf16;
  DataType output = DataType::kBf16;
  LseBase base = LseBase::kNatural;
  // The output holds one of the parts.
  bool accumulate = false;
  bool with_lse = true;
  HeadsPlace place;
  Numerics numerics = Numerics::kFast;

  // For the suite's data.
  double lse_centre = 0;
  double value = 0;  // If not 0, that of every other element.

  std::string Describe() const;
};

}  // namespace lockstep::conformance
