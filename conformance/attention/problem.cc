#include "conformance/attention/problem.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/device/layout.h"

namespace lockstep::conformance {
namespace {

// Rows range from empty to full. In sparse ones, whole blocks of keys are masked.
void DrawMask(const Request& request, Random& random, std::span<uint8_t> bytes) {
  constexpr std::array kPercents = {0, 2, 50, 50, 90, 100};
  for (int64_t i = 0; i < request.queries; ++i) {
    const int percent = kPercents.at(random.Integer(0, kPercents.size() - 1));
    for (int64_t bit = i * request.keys; bit < (i + 1) * request.keys; ++bit) {
      if (random.Integer(0, 99) >= percent) bytes[bit / 8] ^= 1 << bit % 8;
    }
  }
}

}  // namespace

HostTensor TokensOf(const HostTensor& tensor, int64_t first, int64_t count) {
  HostTensor part(tensor.type(), {count, tensor.shape()[1], tensor.shape()[2]});
  const int64_t token_bytes = tensor.shape()[1] * tensor.shape()[2] * SizeOf(tensor.type());
  std::ranges::copy(tensor.bytes().subspan(first * token_bytes, part.bytes().size()),
                    part.bytes().begin());
  return part;
}

float AttentionInputs::DescaleOf(Descale which, int64_t request, int64_t kv_head) const {
  const HostTensor& scales = descales.at(which);
  if (scales.size() == 0) return 1;
  const int64_t heads = scales.shape()[1];
  return static_cast<float>(scales.Get(request % scales.shape()[0] * heads + kv_head % heads));
}

double AttentionProblem::Saturated(double result) const {
  if (SizeOf(OutputType()) > 1) return result;
  const double largest = OutputType() == DataType::kF8E4M3 ? 448 : 240;
  return std::clamp(result, -largest, largest);
}

std::vector<int32_t> AttentionProblem::Starts(
    const std::function<int64_t(const Request&)>& length) const {
  std::vector<int32_t> starts = {0};
  for (const Request& request : requests) starts.push_back(starts.back() + length(request));
  return starts;
}

std::vector<int32_t> AttentionProblem::FirstPages() const {
  return Starts([&](const Request& r) { return r.keys == 0 ? 0 : (r.keys - 1) / page_size + 1; });
}

double AttentionProblem::SmScale() const {
  return sm_scale ? static_cast<float>(*sm_scale) : 1 / std::sqrt(static_cast<double>(dim));
}

Request AttentionProblem::Longest() const {
  Request longest;
  for (const auto& [queries, keys] : requests)
    longest = {std::max(longest.queries, queries), std::max(longest.keys, keys)};
  return longest;
}

std::string AttentionProblem::Describe() const {
  constexpr size_t kMostShown = 12;
  std::string text = absl::StrJoin(std::span(requests).first(std::min(requests.size(), kMostShown)),
                                   " ", [](std::string* out, const Request& request) {
                                     absl::StrAppend(out, request.queries, ":", request.keys);
                                   });
  absl::StrAppend(&text, requests.size() > kMostShown ? " ..." : "", ", heads ", q_heads, "/",
                  kv_heads, ", d ", dim, ", ", DataTypeName(type), " to ",
                  DataTypeName(OutputType()));
  const auto add = [&](bool present, const auto&... words) {
    if (present) absl::StrAppend(&text, ", ", words...);
  };
  add(kv_type.has_value(), DataTypeName(CacheType()), " cache");
  add(dense, "dense");
  add(page_size > 0, "pages of ", page_size);
  add(block_table, "block table");
  add(k.head_major, "HND");
  add(causal, "causal");
  ForEachScalarOption([&](const char* name, auto field, auto in_args) {
    add(this->*field != PrefillArgs().*in_args, name, " ", this->*field);
  });
  add(custom_mask, "mask");
  add(rope.has_value(), "RoPE");
  add(alibi_slopes, "slopes");
  add(descales, "scales on the device");
  add(sinks, "sinks");
  add(sm_scale.has_value(), "scale ", sm_scale.value_or(0));
  add(parts != 1, "parts ", parts);
  return text;
}

AttentionInputs AttentionProblem::Draw(Random& random) const {
  const int64_t queries = Starts(&Request::queries).back();
  const int64_t keys = Starts(&Request::keys).back();
  AttentionInputs inputs = {
      .q = random.Normals(type, {queries, q_heads, dim}, deviation / q_scale),
      .k = random.Normals(CacheType(), {keys, kv_heads, dim}, deviation / k_scale)};
  if (!IsMla()) {
    inputs.v =
        random.Normals(CacheType(), {keys, kv_heads, ValueDim()}, 1 / static_cast<float>(v_scale));
  }
  DrawOptions(random, inputs);
  if (any_bits > 0) {
    for (HostTensor* tensor : {&inputs.q, &inputs.k, &inputs.v})
      random.ScatterAnyBits(*tensor, any_bits);
    random.ScatterAnyBits(inputs.sinks, 3);
  }
  if (edit) edit(inputs);
  return inputs;
}

void AttentionProblem::DrawOptions(Random& random, AttentionInputs& inputs) const {
  // From negligible to more than all keys together.
  if (sinks) inputs.sinks = random.Uniforms(DataType::kF32, {q_heads}, -2, 8);
  if (custom_mask) {
    inputs.mask_starts = Starts([](const Request& r) { return CeilDiv(r.queries * r.keys, 8); });
    inputs.mask = HostTensor(DataType::kU8, {inputs.mask_starts.back()});
    std::ranges::fill(inputs.mask.bytes(), 0xFF);  // Spare bits stay set.
    for (size_t i = 0; i < requests.size(); ++i) {
      DrawMask(requests[i], random, inputs.mask.bytes().subspan(inputs.mask_starts[i]));
    }
  }
  if (rope && rope->random_positions > 0) {
    inputs.q_positions.resize(Starts(&Request::queries).back());
    inputs.kv_position_offsets.resize(requests.size());
    const auto position = [&] { return random.Integer(0, rope->random_positions); };
    std::ranges::generate(inputs.q_positions, position);
    std::ranges::generate(inputs.kv_position_offsets, position);
  }
  if (alibi_slopes) inputs.alibi_slopes = random.Uniforms(DataType::kF32, {q_heads}, 0.002, 0.3);
  if (!descales) return;
  const auto draw = [&](const Shape& shape) {
    return random.Uniforms(DataType::kF32, shape, 0.5, 1.5);
  };
  inputs.descales = {draw({1, 1}), draw({std::ssize(requests), kv_heads}),
                     draw({std::ssize(requests), kv_heads})};
  if (!IsMla()) inputs.descales[kOfO] = draw({1, kv_heads});
}

std::string MergeProblem::Describe() const {
  return absl::StrCat(parts, " parts of ", ShapeText({tokens, heads, dim}), ", ",
                      DataTypeName(part_type), " to ", DataTypeName(output));
}

}  // namespace lockstep::conformance
