// Calls that must be refused with a status that names the cause, and must write nothing.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <optional>
#include <utility>
#include <variant>

#include "common/runtime/status_macros.h"
#include "conformance/attention/case_list.h"
#include "conformance/attention/checked_call.h"
#include "conformance/attention/procedures.h"
#include "conformance/support/device_tensor.h"

namespace lockstep::conformance::attention {
namespace {

constexpr auto kUnimplemented = absl::StatusCode::kUnimplemented;
// Cut to 32 bits, it would be a valid count.
constexpr int64_t kHuge = (int64_t{1} << 32) + 2;

template <typename Args>
using Mistakes = std::vector<Mistake<Args>>;

template <typename T>
void Misalign(T*& pointer) {
  pointer = reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(pointer) + 1);
}

// A query does not look at where pointers lead.
template <typename Args>
Mistakes<Args> PointerMistakes() {
  return {
      {"q is null", [](Args& a) { a.q.data = nullptr; }},
      {"k is null", [](Args& a) { a.k.data = nullptr; }},
      {"v is null", [](Args& a) { a.v.data = nullptr; }},
      {"o is null", [](Args& a) { a.o.data = nullptr; }},
      {"o overlaps q", [](Args& a) { a.q.data = a.o.data; }},
      {"o overlaps v", [](Args& a) { a.v.data = static_cast<char*>(a.o.data) + 16; }},
      {"overlaps", [](Args& a) { a.lse.data = static_cast<float*>(a.o.data); }},
      {"split.workspace is null", [](Args& a) { a.split.workspace = nullptr; }},
      {"split.workspace_bytes", [](Args& a) { --a.split.workspace_bytes; }},
      {"split.workspace overlaps k", [](Args& a) { a.k.data = a.split.workspace; }},
  };
}

template <typename Args>
Mistakes<Args> SharedMistakes() {
  return {
      {"q_heads = -1", [](Args& a) { a.q_heads = -1; }},
      {"q_heads = 4294967298", [](Args& a) { a.q_heads = kHuge; }},
      {"kv_heads = 0", [](Args& a) { a.kv_heads = 0; }},
      {"kv_heads = 3", [](Args& a) { a.kv_heads = 3; }},
      {"q.token_stride = -8", [](Args& a) { a.q.token_stride = -8; }},
      {"k.head_stride = -1", [](Args& a) { a.k.head_stride = -1; }},
      {"v.token_stride", [](Args& a) { a.v.token_stride = INT64_MAX; }},
      {"o.token_stride = 0", [](Args& a) { a.o.token_stride = 0; }},
      {"o.head_stride = 8", [](Args& a) { a.o.head_stride = 8; }},
      {"lse.head_stride = 0", [](Args& a) { a.lse.head_stride = 0; }},
      {"q = 0x", [](Args& a) { Misalign(a.q.data); }},
      {"o = 0x", [](Args& a) { Misalign(a.o.data); }},
      {"lse = 0x", [](Args& a) { Misalign(a.lse.data); }},
      {"lse_base = 7", [](Args& a) { a.lse_base = static_cast<LseBase>(7); }},
      {"output_type i8", [](Args& a) { a.output_type = DataType::kI8; }},
      {"output_type f16", [](Args& a) { a.output_type = DataType::kF16; }},
      {"sm_scale", [](Args& a) { a.sm_scale = NAN; }},
      {"sm_scale", [](Args& a) { a.sm_scale = INFINITY; }},
      {"sm_scale = 1e-60", [](Args& a) { a.sm_scale = 1e-60; }},
      {"sm_scale = -1e+60", [](Args& a) { a.sm_scale = -1e60; }},
      {"sm_scale = 3e+38", [](Args& a) { a.sm_scale = 3e38; }},
      {"split.parts = -1", [](Args& a) { a.split.parts = -1; }},
      {"split.parts = 257", [](Args& a) { a.split.parts = kMaxKvSplits + 1; }},
      {"split.workspace = 0x", [](Args& a) { Misalign(a.split.workspace); }},
      {"numerics = 9", [](Args& a) { a.numerics = static_cast<Numerics>(9); }},
      {"split.parts = 3 needs fast",
       [](Args& a) {
         a.numerics = Numerics::kBatchInvariant;
         a.split.parts = 3;
       },
       kUnimplemented},
  };
}

Mistakes<PrefillArgs> PrefillMistakes() {
  using Args = PrefillArgs;
  Mistakes<Args> mistakes = {
      {"head_dim = 100", [](Args& a) { a.head_dim = 100; }, kUnimplemented},
      {"head_dim = 264", [](Args& a) { a.head_dim = 264; }, kUnimplemented},
      {"head_dim = -64", [](Args& a) { a.head_dim = -64; }},
      {"total_q = -1", [](Args& a) { a.total_q = -1; }},
      {"total_kv = 4294967298", [](Args& a) { a.total_kv = kHuge; }},
      {"requests = -2", [](Args& a) { a.requests = -2; }},
      {"max_q_len = -1", [](Args& a) { a.max_q_len = -1; }},
      {"max_kv_len = -1", [](Args& a) { a.max_kv_len = -1; }},
      {"qo_indptr is null", [](Args& a) { a.qo_indptr = nullptr; }},
      {"kv_indptr is null", [](Args& a) { a.kv_indptr = nullptr; }},
      {"kv_indptr = 0x", [](Args& a) { Misalign(a.kv_indptr); }},
      {"q_type f32", [](Args& a) { a.q_type = DataType::kF32; }},
      {"kv_type f16", [](Args& a) { a.kv_type = DataType::kF16; }},
      {"kv_type i8", [](Args& a) { a.kv_type = DataType::kI8; }},
  };
  std::ranges::copy(OptionMistakes(), std::back_inserter(mistakes));
  return mistakes;
}

Mistakes<PrefillArgs> PageMistakes() {
  using Args = PrefillArgs;
  return {
      {"total_kv = 5", [](Args& a) { a.total_kv = 5; }},
      {"page_size = 0", [](Args& a) { a.page_table->page_size = 0; }},
      {"page_size = 4294967298", [](Args& a) { a.page_table->page_size = kHuge; }},
      {"pages = -1", [](Args& a) { a.page_table->pages = -1; }},
      {"page_indices_size = -1", [](Args& a) { a.page_table->page_indices_size = -1; }},
      {"page_indices is null", [](Args& a) { a.page_table->page_indices = nullptr; }},
      {"last_page_len is null", [](Args& a) { a.page_table->last_page_len = nullptr; }},
      {"k.outer_stride = -16", [](Args& a) { a.k.outer_stride = -16; }},
  };
}

template <typename Args>
Mistakes<Args> BlockTableMistakes() {
  return {
      {"block_table.page_size = 0", [](Args& a) { a.block_table->page_size = 0; }},
      {"block_table.pages = -1", [](Args& a) { a.block_table->pages = -1; }},
      {"block_table.width = 4294967298", [](Args& a) { a.block_table->width = kHuge; }},
      {"block_table.row_stride = 1", [](Args& a) { a.block_table->row_stride = 1; }},
      {"block_table.entries is null", [](Args& a) { a.block_table->entries = nullptr; }},
      {"block_table.kv_lens is null", [](Args& a) { a.block_table->kv_lens = nullptr; }},
      {"takes the place of kv_indptr", [](Args& a) { a.kv_indptr = a.qo_indptr; }},
      {"takes the place of page_table", [](Args& a) { a.page_table = PageTable(); }},
      {"qo_indptr is null", [](Args& a) { a.qo_indptr = nullptr; }},
  };
}

Mistakes<MlaArgs> MlaMistakes() {
  using Args = MlaArgs;
  return {
      {"q_heads = 0", [](Args& a) { a.q_heads = 0; }},
      {"qk_dim = 512", [](Args& a) { a.qk_dim = 512; }, kUnimplemented},
      {"v_dim = 576", [](Args& a) { a.v_dim = 576; }, kUnimplemented},
      {"q_type f16", [](Args& a) { a.q_type = DataType::kF16; }},
      {"q_type e4m3", [](Args& a) { a.q_type = DataType::kF8E4M3; }},
      {"kv_type f16", [](Args& a) { a.kv_type = DataType::kF16; }},
      {"output_type e4m3", [](Args& a) { a.output_type = DataType::kF8E4M3; }},
      {"neither block_table nor page_table", [](Args& a) { a.block_table.reset(); }},
      {"kv.token_stride = -1", [](Args& a) { a.kv.token_stride = -1; }},
      {"sm_scale", [](Args& a) { a.sm_scale = NAN; }},
  };
}

Mistakes<PrefillArgs> SingleRequestMistakes() {
  using Args = PrefillArgs;
  return {
      {"custom_mask.bytes", [](Args& a) { --a.custom_mask->bytes; }},
      {"max_q_len = 1", [](Args& a) { a.max_q_len = 1; }},
      {"qo_indptr is null", [](Args& a) { a.requests = 2; }},
  };
}

Mistakes<MhaArgs> PackedMistakes() {
  using Args = MhaArgs;
  return {
      {"qk_dim = 128", [](Args& a) { a.qk_dim = 128; }, kUnimplemented},
      {"v_dim = 104", [](Args& a) { a.v_dim = 104; }, kUnimplemented},
      {"batch = -1", [](Args& a) { a.batch = -1; }},
      {"q_len = -1", [](Args& a) { a.q_len = -1; }},
      {"kv_len = 4294967298", [](Args& a) { a.kv_len = kHuge; }},
      {"input_type f32", [](Args& a) { a.input_type = DataType::kF32; }},
      {"total_q = -1", [](Args& a) { a.packed->total_q = -1; }},
      {"total_kv = 4294967298", [](Args& a) { a.packed->total_kv = kHuge; }},
      {"cu_seqlens_q is null", [](Args& a) { a.packed->cu_seqlens_q = nullptr; }},
      {"cu_seqlens_kv is null", [](Args& a) { a.packed->cu_seqlens_kv = nullptr; }},
  };
}

// Afterwards the unspoilt call must work.
template <typename Args>
Procedure Refuse(const Mistakes<Args>& mistakes, bool by_query_too = true) {
  return [=](const AttentionProblem& problem, Trial& trial) -> absl::Status {
    LOCKSTEP_ASSIGN_OR_RETURN(const CheckedAttention call,
                              CheckedAttention::Create(problem, trial));
    for (const auto& [naming, make, code] : mistakes) {
      Args args = std::get<Args>(call.args());
      make(args);
      LOCKSTEP_RETURN_IF_ERROR(ExpectError(Enqueue(trial.package, args, nullptr), code, naming));
      LOCKSTEP_RETURN_IF_ERROR(Within(naming, call.ExpectUntouched()));
      if (!by_query_too) continue;
      LOCKSTEP_RETURN_IF_ERROR(
          Within("the query", ExpectError(Query(trial.package, args).status(), code, naming)));
      LOCKSTEP_RETURN_IF_ERROR(
          Within("the validation", ExpectError(ValidateIndices(args), code, naming)));
    }
    LOCKSTEP_RETURN_IF_ERROR(Enqueue(trial.package, call.args(), nullptr));
    return call.TakeResult(trial).status();
  };
}

template <typename Args>
struct BadArray {
  const int32_t*& (*field)(Args&);
  std::vector<double> contents;
  std::string naming;
};

template <typename Args>
Procedure RefuseArrays(const std::vector<BadArray<Args>>& arrays) {
  return [=](const AttentionProblem& problem, Trial& trial) -> absl::Status {
    LOCKSTEP_ASSIGN_OR_RETURN(const CheckedAttention call,
                              CheckedAttention::Create(problem, trial));
    for (const auto& [field, contents, naming] : arrays) {
      LOCKSTEP_ASSIGN_OR_RETURN(
          const DeviceTensor array,
          DeviceTensor::CopyOf({DataType::kI32, {std::ssize(contents)}, contents}));
      Args args = std::get<Args>(call.args());
      field(args) = static_cast<const int32_t*>(array.data());
      LOCKSTEP_RETURN_IF_ERROR(
          ExpectError(ValidateIndices(args), absl::StatusCode::kInvalidArgument, naming));
    }
    LOCKSTEP_RETURN_IF_ERROR(call.ExpectUntouched());
    return CallOnce(problem, trial);
  };
}

absl::Status RefuseFactors(const AttentionProblem& problem, Trial& trial) {
  LOCKSTEP_ASSIGN_OR_RETURN(const CheckedAttention call, CheckedAttention::Create(problem, trial));
  const auto refuse = [&](const auto& field, double value, const char* naming) -> absl::Status {
    const std::vector<double> values(problem.q_heads, value);
    LOCKSTEP_ASSIGN_OR_RETURN(const DeviceTensor array,
                              DeviceTensor::CopyOf({DataType::kF32, {problem.q_heads}, values}));
    PrefillArgs args = std::get<PrefillArgs>(call.args());
    args.*field = {static_cast<const float*>(array.data())};
    return ExpectError(ValidateIndices(args), absl::StatusCode::kInvalidArgument, naming);
  };
  LOCKSTEP_RETURN_IF_ERROR(refuse(&PrefillArgs::q_descale, -1, "q_descale[0, 0] = -1"));
  LOCKSTEP_RETURN_IF_ERROR(refuse(&PrefillArgs::k_descale, INFINITY, "k_descale[0, 0] = inf"));
  LOCKSTEP_RETURN_IF_ERROR(refuse(&PrefillArgs::v_descale, NAN, "v_descale[0, 0] = nan"));
  LOCKSTEP_RETURN_IF_ERROR(refuse(&PrefillArgs::o_descale, 0, "o_descale[0, 0] = 0"));
  LOCKSTEP_RETURN_IF_ERROR(refuse(&PrefillArgs::alibi_slopes, NAN, "alibi_slopes[0] = nan"));
  return CallOnce(problem, trial);
}

// The bad arrays below are written for these lengths.
AttentionProblem Batch(int64_t dim) {
  return {.requests = {{3, 10}, {5, 20}, {2, 9}},
          .q_heads = 4,
          .kv_heads = 2,
          .dim = dim,
          .parts = 2,
          .custom_mask = dim != kMhaDim};
}

template <typename Args>
std::vector<BadArray<Args>> BadIndptrs(const int32_t*& (*queries)(Args&), const std::string& q_name,
                                       const int32_t*& (*keys)(Args&), const std::string& kv_name) {
  return {{queries, {-1, 3, 8, 10}, q_name + "[0] = -1"},
          {queries, {0, 5, 4, 9}, q_name + "[2] = 4"},
          {queries, {0, 3, 8, 11}, q_name + "[3] = 11"},
          {queries, {0, 2, 8, 10}, q_name + "[2]"},  // Longer than the bound.
          {queries, {0, INT32_MAX, INT32_MIN, 10}, q_name + "[1]"},
          {keys, {0, 10, 30, 40}, kv_name + "[3] = 40"},
          {keys, {0, 10, 9, 29}, kv_name + "[2] = 9"},
          {keys, {0, 21, 30, 39}, kv_name + "[1]"}};
}

// With 2, 3 and 2 pages of 8, in a pool of 8.
template <typename Args>
std::vector<Case> BlockTableRefusals(AttentionProblem batch) {
  using Field = const int32_t*&;
  batch.custom_mask = false;
  batch.page_size = 8;
  batch.block_table = true;
  const auto entries = +[](Args& a) -> Field { return a.block_table->entries; };
  const auto lengths = +[](Args& a) -> Field { return a.block_table->kv_lens; };
  return {
      MakeCase("bad_arguments/block_table", Refuse(BlockTableMistakes<Args>()), {batch}),
      MakeCase("bad_indices/block_table",
               RefuseArrays<Args>({{entries, {1, 2, 9, 3, 4, -1, 6, 7, 9}, "entries[1, 2] = -1"},
                                   {entries, {1, 2, 9, 3, 4, 5, 8, 7, 9}, "entries[2, 0] = 8"},
                                   {lengths, {10, -1, 9}, "kv_lens[1] = -1"},
                                   {lengths, {10, 20, 21}, "kv_lens[2] = 21"}}),
               {batch})};
}

template <typename Args>
std::vector<Case> SharedRefusals(const AttentionProblem& batch) {
  return {MakeCase("bad_arguments/fields", Refuse(SharedMistakes<Args>()), {batch}),
          MakeCase("bad_arguments/pointers", Refuse(PointerMistakes<Args>(), false), {batch})};
}

}  // namespace

std::vector<Case> PrefillRefusals() {
  using Field = const int32_t*&;
  const AttentionProblem ragged = Batch(64);
  AttentionProblem paged = ragged;
  paged.page_size = 8;  // 2, 3 and 2 pages, in a pool of 8.
  const AttentionProblem single = {
      .requests = {{7, 9}}, .dim = 64, .custom_mask = true, .dense = true};
  const auto queries = +[](PrefillArgs& a) -> Field { return a.qo_indptr; };
  const auto keys = +[](PrefillArgs& a) -> Field { return a.kv_indptr; };
  const auto pages = +[](PrefillArgs& a) -> Field { return a.page_table->page_indices; };
  const auto last = +[](PrefillArgs& a) -> Field { return a.page_table->last_page_len; };
  const auto masks = +[](PrefillArgs& a) -> Field { return a.custom_mask->indptr; };

  std::vector<Case> cases = SharedRefusals<PrefillArgs>(ragged);
  cases.insert(
      cases.end(),
      {MakeCase("bad_arguments/options", Refuse(PrefillMistakes()), {ragged}),
       MakeCase("bad_arguments/pages", Refuse(PageMistakes()), {paged}),
       MakeCase("bad_arguments/single", Refuse(SingleRequestMistakes()), {single}),
       MakeCase("bad_indices/factors", RefuseFactors, {ragged}),
       MakeCase("bad_indices/ragged",
                RefuseArrays(BadIndptrs(queries, "qo_indptr", keys, "kv_indptr")), {ragged}),
       MakeCase("bad_indices/paged",
                RefuseArrays<PrefillArgs>({{keys, {0, 2, 5, 8}, "kv_indptr[3] = 8"},
                                           {keys, {0, 4, 5, 7}, "kv_indptr[1]"},
                                           {pages, {1, 2, 3, -1, 5, 6, 7}, "page_indices[3] = -1"},
                                           {pages, {1, 2, 3, 4, 5, 6, 8}, "page_indices[6] = 8"},
                                           {last, {2, 0, 1}, "last_page_len[1] = 0"},
                                           {last, {2, 4, 9}, "last_page_len[2] = 9"},
                                           {last, {2, 5, 1}, "max_kv_len"}}),
                {paged}),
       // The masks take 4, 13 and 3 bytes.
       MakeCase("bad_indices/mask",
                RefuseArrays<PrefillArgs>({{masks, {0, 4, 16, 20}, "custom_mask.indptr"},
                                           {masks, {0, 4, 17, 21}, "custom_mask.indptr[3] = 21"},
                                           {masks, {-4, 4, 17, 20}, "custom_mask.indptr[0] = -4"}}),
                {ragged})});
  std::ranges::copy(BlockTableRefusals<PrefillArgs>(ragged), std::back_inserter(cases));
  return cases;
}

std::vector<Case> MlaRefusals() {
  AttentionProblem batch = Batch(kMlaDim);
  batch.kv_heads = 1;
  std::vector<Case> cases = BlockTableRefusals<MlaArgs>(batch);
  cases.push_back(
      MakeCase("bad_arguments/fields", Refuse(MlaMistakes()),
               {{.requests = {{1, 9}}, .dim = kMlaDim, .page_size = 8, .block_table = true}}));
  return cases;
}

std::vector<Case> MhaRefusals() {
  using Field = const int32_t*&;
  const AttentionProblem packed = Batch(kMhaDim);
  const auto queries = +[](MhaArgs& a) -> Field { return a.packed->cu_seqlens_q; };
  const auto keys = +[](MhaArgs& a) -> Field { return a.packed->cu_seqlens_kv; };
  std::vector<Case> cases = SharedRefusals<MhaArgs>(packed);
  cases.insert(cases.end(),
               {MakeCase("bad_arguments/packed", Refuse(PackedMistakes()), {packed}),
                MakeCase("bad_arguments/dense",
                         Refuse<MhaArgs>(
                             {{"o.outer_stride = 0", [](MhaArgs& a) { a.o.outer_stride = 0; }},
                              {"q.outer_stride = -1", [](MhaArgs& a) { a.q.outer_stride = -1; }}}),
                         {{.requests = {{3, 4}, {3, 4}}, .dim = kMhaDim, .dense = true}}),
                MakeCase("bad_indices/packed",
                         RefuseArrays(BadIndptrs(queries, "cu_seqlens_q", keys, "cu_seqlens_kv")),
                         {packed})});
  return cases;
}

}  // namespace lockstep::conformance::attention
