#include "tools/bench/peers/aiter/decode.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <numbers>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/device/layout.h"
#include "common/runtime/status_macros.h"
#include "tools/bench/ops/attention/data.h"
#include "tools/bench/peers/conditions.h"
#include "tools/bench/peers/prebuilt_kernel.h"

namespace lockstep::bench {
namespace {

using conformance::HostTensor;
using conformance::IndexTensor;
using conformance::Request;

constexpr int64_t kPageSize = 16;
constexpr int64_t kDim = 128;
constexpr int kVectorBytes = 16;

struct Variant {
  std::string_view name;
  int64_t largest_group;  // Of query heads that share a KV head.
  bool takes_several_queries = false;
};

// Of the three for fp8, the one that keeps its queries in bf16 is AITER's default.
constexpr auto kVariants = std::to_array<Variant>({
    {"pa_bf16_noquant_gqa8_1tg_4w", 8},
    {"pa_bf16_noquant_gqa16_1tg_4w", 16},
    {"pa_bf16_noquant_gqa8_1tg_4w_mtp_msk1", 8, true},
    {"pa_bf16_pertokenFp8_gqa8_2tg_4w_hp", 8},
});

// From [page, token, head, channel] to [page, head, channel / x, token, x] for keys, and to
// [page, head, token / x, channel, x] for values. x elements are 16 bytes.
HostTensor InVectors(const HostTensor& cache, bool is_keys) {
  const int64_t heads = cache.shape()[2];
  const int size = SizeOf(cache.type());
  const int64_t x = kVectorBytes / size;
  const int64_t run = is_keys ? x : 1;
  // Whole pages repeat.
  HostTensor shuffled(cache.type(), {cache.period()});
  const uint8_t* from = cache.bytes().data();
  for (int64_t vector = 0; vector < cache.period() / kDim; ++vector) {
    const int64_t slot = vector / heads;
    const int64_t token = slot % kPageSize;
    uint8_t* const block =
        &shuffled.bytes()[(slot / kPageSize * heads + vector % heads) * kPageSize * kDim * size];
    for (int64_t channel = 0; channel < kDim; channel += run, from += run * size) {
      const int64_t to =
          is_keys ? channel * kPageSize + token * x : (token / x * kDim + channel) * x + token % x;
      std::memcpy(block + to * size, from, run * size);
    }
  }
  return Resized(std::move(shuffled), cache.shape());
}

// The kernels for a bf16 cache use a load of page numbers after vmcnt(24), but only 23 loads follow
// it. Waiting for that one too takes no time worth counting, and lets every check stay on.
std::string WithWaitCorrected(std::string image) {
  constexpr uint32_t kShort = 0xBF8C4F78;  // s_waitcnt vmcnt(24)
  constexpr uint32_t kRight = kShort - 1;
  for (size_t at = 0; at + sizeof kShort <= image.size(); at += sizeof kShort) {
    if (std::memcmp(&image[at], &kShort, sizeof kShort) == 0)
      std::memcpy(&image[at], &kRight, sizeof kRight);
  }
  return image;
}

// [requests, width], padded with page 0.
HostTensor BlockTable(const AttentionData& data, int64_t width) {
  const std::vector<int32_t> first = data.problem.FirstPages();
  const std::vector<int32_t>& pages = data.inputs.page_indices;
  std::vector<int32_t> table(data.problem.requests.size() * width);
  for (size_t i = 0; i + 1 < first.size(); ++i)
    std::copy(pages.begin() + first[i], pages.begin() + first[i + 1], table.begin() + i * width);
  return IndexTensor(table);
}

}  // namespace

absl::Status CheckAiterDecode(const AiterFile& file, const AttentionProblem& p) {
  const auto* variant = std::ranges::find(kVariants, file.name, &Variant::name);
  LOCKSTEP_RETURN_IF_ERROR(Require({{variant != kVariants.end(), "a launch that is not described"},
                                    {p.page_size == kPageSize, "pages of 16"}}));
  LOCKSTEP_RETURN_IF_ERROR(RequirePlainAttention(p));
  const bool fp8 = !file.Has("noquant");
  const int64_t group = p.q_heads / p.kv_heads;
  const int64_t queries = p.Longest().queries;
  const int64_t page_bytes = kPageSize * p.kv_heads * kDim * SizeOf(p.CacheType());
  return Require({
      {p.CacheType() == (fp8 ? NativeFp8(file.arch) : DataType::kBf16), "another type of cache"},
      {fp8 || (p.k_scale == 1 && p.v_scale == 1), "unscaled keys and values"},
      {p.dim == kDim && p.ValueDim() == kDim, "other head dimensions"},
      {CeilDiv(group, 8) * 8 == variant->largest_group, "another size of group"},
      // With three queries, the kernel reads LDS that it has not written.
      {variant->takes_several_queries ? queries == 2 || queries == 4 : queries == 1,
       "another number of queries"},
      {p.Starts(&Request::queries).back() == queries * std::ssize(p.requests),
       "as many queries in every request"},
      {p.causal || queries == 1, "another mask"},
      {!p.lse, "a call without the LSE"},
      {p.FirstPages().back() * page_bytes <= int64_t{1} << 32, "a cache of at most 4 GiB"},
  });
}

absl::StatusOr<Job> PrepareAiterDecode(const AiterFile& file, const AttentionProblem& problem) {
  constexpr int kSlot = 16;
  const AttentionProblem& p = problem;
  LOCKSTEP_RETURN_IF_ERROR(CheckAiterDecode(file, p));
  const auto data = std::make_shared<const AttentionData>(p);
  Job job = {.kernel = file.Symbol(),
             .code_object = file.mends_wait ? WithWaitCorrected(file.image) : file.image};
  conformance::Operands& operands = job.operands;
  const AttentionOutputs outputs = data->Upload(operands);

  const int64_t width = CeilDiv(p.Longest().keys, kPageSize);
  std::vector<int32_t> lengths;
  lengths.reserve(p.requests.size());
  for (const Request& request : p.requests) lengths.push_back(request.keys);
  KernelArguments arguments(272);
  arguments.Set(0x00, kSlot, outputs.o.data, operands.views()["q"].data,
                operands.Input("k", InVectors(data->inputs.k, /*is_keys=*/true)),
                operands.Input("v", InVectors(data->inputs.v, /*is_keys=*/false)),
                operands.Input("block table", BlockTable(*data, width)),
                operands.Input("lengths", IndexTensor(lengths)));
  const bool fp8 = p.CacheType() != DataType::kBf16;
  if (fp8) {
    const auto for_each_token = [&](const char* name, double scale) {
      const HostTensor one(DataType::kF32, {1}, std::array{scale});
      return operands.Input(name, Resized(one, {data->inputs.k.size() / kDim}));
    };
    arguments.Set(0x60, kSlot, for_each_token("k scales", p.k_scale),
                  for_each_token("v scales", p.v_scale));
  }
  const int64_t head_bytes = kPageSize * kDim * SizeOf(p.CacheType());
  arguments.Set(0x80, kSlot, p.SmScale() * std::numbers::log2e, width, p.kv_heads,
                outputs.o.RowBytes(), p.kv_heads * head_bytes, head_bytes, p.Longest().queries - 1,
                p.q_heads / p.kv_heads, operands.views()["qo_indptr"].data);
  LOCKSTEP_RETURN_IF_ERROR(operands.status());
  LOCKSTEP_ASSIGN_OR_RETURN(
      job.launch, BindKernel(job, {.grid = {p.kv_heads, std::ssize(p.requests), 1}, .threads = 256},
                             arguments, file.waivers));
  // The probabilities are rounded to the type of the values.
  job.check = [data, outputs](const CheckOptions& options) {
    return data->Check(outputs, Rounding::kNearest, options, data->problem.CacheType());
  };
  return job;
}

}  // namespace lockstep::bench
