#include "conformance/gdn/problem.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/device/layout.h"

namespace lockstep::conformance {
namespace {

// With this the scan's state neither explodes nor dies, if w is random.
constexpr double kWeightDeviation = 1.0 / 32;

double ToNatural(GdnGateBase base) { return base == GdnGateBase::kTwo ? std::numbers::ln2 : 1; }

HostTensor Keys(const GdnProblem& p, GdnKeys kind, Random& random) {
  HostTensor keys(p.type, {p.Tokens(), p.key_heads, p.d_k});
  std::vector<double> key(p.d_k);
  std::vector<std::vector<double>> repeated;
  for (int64_t row = 0; row < p.Tokens() * p.key_heads; ++row) {
    const int64_t token = row / p.key_heads;
    const bool is_in_run = kind == GdnKeys::kRepeated && token >= p.run.first && token < p.run.end;
    const int64_t turn = (token - p.run.first) % p.run.period;
    if (!is_in_run || turn == std::ssize(repeated) || p.run.noise != 0) {
      for (double& x : key) x = kind == GdnKeys::kPositive ? random.Uniform(0, 1) : random.Normal();
    }
    if (is_in_run) {
      if (turn == std::ssize(repeated)) repeated.push_back(key);
      for (int64_t c = 0; c < p.d_k; ++c) key[c] = repeated[turn][c] + p.run.noise * key[c];
    }
    const double length = std::sqrt(std::inner_product(key.begin(), key.end(), key.begin(), 0.0));
    for (int64_t c = 0; c < p.d_k; ++c) keys.Set(row * p.d_k + c, key[c] * p.key_length / length);
  }
  return keys;
}

HostTensor LogDecays(const GdnProblem& p, int64_t channels, Random& random) {
  HostTensor gates = random.Uniforms(DataType::kF32, {p.Tokens(), p.heads, channels},
                                     p.log_decay.low, p.log_decay.high);
  for (int64_t i = 0; i < gates.size() && p.special_share > 0; ++i) {
    if (random.Uniform(0, 1) < p.special_share) gates.Set(i, p.special_log_decay);
  }
  return gates;
}

HostTensor SummedInChunks(const GdnProblem& p, const HostTensor& log_decay, GdnGateBase base) {
  std::vector<double> sums = log_decay.Values();
  for (double& x : sums) x /= ToNatural(base);
  const int64_t width = p.heads * log_decay.shape()[2];
  int64_t start = p.tokens_before;
  for (const int64_t length : p.lengths) {
    for (int64_t i = 0; i < length * width; ++i) {
      if (i / width % kGdnChunk != 0) sums[start * width + i] += sums[start * width + i - width];
    }
    start += length;
  }
  return {DataType::kF32, log_decay.shape(), sums};
}

// Sets rows of the first axis to the NaN with the largest payload, which careless rounding loses.
void Spoil(HostTensor& tensor, int64_t first, int64_t count) {
  if (tensor.size() == 0) return;
  const int64_t size = SizeOf(tensor.type());
  const int64_t row_bytes = std::ssize(tensor.bytes()) / tensor.shape()[0];
  for (int64_t byte = first * row_bytes; byte < (first + count) * row_bytes; ++byte) {
    tensor.bytes()[byte] = byte % size == size - 1 ? 0x7F : 0xFF;
  }
}

void SetRows(HostTensor& tensor, int64_t start, int64_t head, const std::vector<double>& values) {
  const int64_t channels = tensor.shape()[2];
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    tensor.Set(((start + i / channels) * tensor.shape()[1] + head) * channels + i % channels,
               values[i]);
  }
}

void MakeScanInputs(GdnInputs& in, Random& random) {
  const GdnProblem& p = in.problem;
  in.w = random.Normals(DataType::kBf16, {p.Tokens(), p.heads, p.d_k}, kWeightDeviation);
  in.u = in.v;
  if (p.has_g) in.g = SummedInChunks(p, in.log_decay, p.g_base);
  if (p.has_gk) in.gk = SummedInChunks(p, LogDecays(p, p.d_k, random), p.gk_base);
  for (int64_t i = 0; p.is_prepared && i < p.Sequences() * p.heads; ++i) {
    const GdnScanInput prepared = PrepareGdnScan(in.Tokens(i / p.heads, i % p.heads));
    SetRows(in.w, p.Start(i / p.heads), i % p.heads, prepared.w);
    SetRows(in.u, p.Start(i / p.heads), i % p.heads, prepared.u);
  }
}

// Decays are from 0.001 to 0.1 of softplus's argument, as in trained models.
void DrawGates(GdnInputs& in, Random& random) {
  const GdnProblem& p = in.problem;
  const GdnGateTypes& gates = p.gates;
  const Shape shape = in.beta.shape();
  if (gates.a_log) {
    in.a = random.Normals(gates.a.value(), shape, 2);
    in.a_log = random.Uniforms(*gates.a_log, {p.heads}, -7, -2.3);
  } else if (gates.a) {
    in.a = {*gates.a, shape, in.log_decay.Values()};
  }
  if (gates.dt_bias) in.dt_bias = random.Normals(*gates.dt_bias, {p.heads});
  if (!gates.b) return;
  in.b = gates.b_activation == GdnBetaActivation::kNone
             ? HostTensor(*gates.b, shape, in.beta.Values())
             : random.Normals(*gates.b, shape, 2);
}

// In float64, and by the definitions.
void ApplyGates(GdnInputs& in) {
  const GdnGateTypes& gates = in.problem.gates;
  for (int64_t i = 0; i < in.a.size(); ++i) {
    const int64_t head = i % in.problem.heads;
    const double a = in.a.Get(i) + (gates.dt_bias ? in.dt_bias.Get(head) : 0);
    const double x = gates.softplus_beta * a;
    const double step =
        x > gates.softplus_threshold ? a : std::log1p(std::exp(x)) / gates.softplus_beta;
    in.log_decay.Set(i, gates.a_log ? -std::exp(in.a_log.Get(head)) * step : a);
  }
  const double most = gates.b_activation == GdnBetaActivation::kTwiceSigmoid ? 2 : 1;
  for (int64_t i = 0; i < in.b.size(); ++i) {
    const double b = in.b.Get(i);
    in.beta.Set(i, gates.b_activation == GdnBetaActivation::kNone ? b : most / (1 + std::exp(-b)));
  }
}

}  // namespace

std::string GdnProblem::Describe() const {
  constexpr size_t kMostLengths = 12;
  constexpr std::array kMemories = {"",      ", head-major",   ", views",
                                    ", far", ", across 4 GiB", ", unaligned"};
  return absl::StrCat(
      lengths.size() > kMostLengths ? absl::StrCat(lengths.size(), " sequences")
                                    : absl::StrCat("lengths [", absl::StrJoin(lengths, ", "), "]"),
      is_dense ? " dense" : "", ", heads ", heads, "/", key_heads, ", d ", d_k, "/", d_v,
      kMemories.at(static_cast<size_t>(memory)), ", ", DataTypeName(state_type),
      state_layout == GdnStateLayout::kKeyByValue ? " [K, V]" : " [V, K]", " state",
      is_scan && has_g ? ", g" : "", is_scan && has_gk ? ", gk" : "",
      type == DataType::kF16 ? ", f16" : "", gates.a || gates.b ? ", gates in the kernel" : "",
      checkpoints.every > 0 ? absl::StrCat(", a checkpoint every ", checkpoints.every) : "",
      segment_tokens > 0 ? absl::StrCat(", segments of ", segment_tokens) : "");
}

int64_t GdnProblem::Start(int64_t sequence) const {
  return std::reduce(lengths.begin(), lengths.begin() + sequence, tokens_before);
}

std::vector<int32_t> GdnProblem::FirstTokens() const {
  std::vector<int32_t> starts(1, tokens_before);
  for (const int64_t length : lengths) starts.push_back(starts.back() + length);
  return starts;
}

std::vector<int32_t> GdnProblem::FirstChunks() const {
  std::vector<int32_t> starts = {0};
  for (const int64_t length : lengths) starts.push_back(starts.back() + CeilDiv(length, kGdnChunk));
  return starts;
}

int64_t GdnProblem::Slot(int64_t sequence) const {
  if (indices.empty()) return sequence;
  return zero_is_padding && indices[sequence] == 0 ? kGdnPaddingIndex : indices[sequence];
}

int64_t GdnProblem::CheckpointSlot(int64_t sequence, int64_t checkpoint) const {
  const GdnCheckpointTable& table = checkpoints;
  const int64_t index =
      table.indices[table.consecutive ? sequence : sequence * table.width + checkpoint];
  if (index < (zero_is_padding ? 1 : 0) || Slot(sequence) == kGdnPaddingIndex)
    return kGdnPaddingIndex;
  return table.consecutive ? index * table.width + checkpoint : index;
}

int64_t GdnProblem::Checkpoints(int64_t sequence) const {
  const GdnCheckpointTable& table = checkpoints;
  if (table.every == 0 || (table.every == 1 && lengths[sequence] > table.width)) return 0;
  return std::min(table.width, lengths[sequence] / table.every);
}

double GdnProblem::Scale() const { return scale.value_or(1 / std::sqrt(d_k)); }

GdnInputs GdnInputs::Draw(const GdnProblem& problem, Random& random) {
  const GdnProblem& p = problem;
  const Shape values = {p.Tokens(), p.heads, p.d_v};
  GdnInputs in = {
      .problem = p,
      .q = Keys(p, p.keys == GdnKeys::kRepeated ? GdnKeys::kNormal : p.keys, random),
      .k = Keys(p, p.keys, random),
      .v = p.keys == GdnKeys::kPositive ? random.Uniforms(p.type, values, 0, 1)
                                        : random.Normals(p.type, values),
      .log_decay = LogDecays(p, 1, random),
      .beta = random.Uniforms(DataType::kF32, {p.Tokens(), p.heads, 1}, p.beta.low, p.beta.high),
      .state = random.Normals(p.state_type,
                              {p.has_initial_state ? p.Slots() : 0, p.heads * p.d_k * p.d_v})};
  const int64_t width = p.key_heads * p.d_k;
  for (int64_t i = std::min(p.run.end, p.Tokens()) * width; i < in.q.size(); ++i) {
    in.q.Set(i, in.k.Get(p.run.first * width + i % width));
  }
  for (int64_t i = std::min(p.first_zero_key, p.Tokens()) * width; i < in.k.size(); ++i) {
    in.k.Set(i, 0);
  }
  for (int64_t i = p.first_late_token * p.heads; p.late_beta && i < in.beta.size(); ++i) {
    in.beta.Set(i, *p.late_beta);
  }
  for (HostTensor* tensor : {&in.v, &in.state}) {
    for (int64_t i = 0; i < tensor->size() && p.value_size != 1; ++i)
      tensor->Set(i, tensor->Get(i) * p.value_size);
  }
  if (p.is_scan) MakeScanInputs(in, random);
  DrawGates(in, random);
  in.checkpoints = random.Normals(p.state_type, {p.checkpoints.own_slots, in.state.shape()[1]});
  if (p.edit) p.edit(in);
  ApplyGates(in);
  for (HostTensor* tensor :
       {&in.q, &in.k, &in.v, &in.log_decay, &in.beta, &in.w, &in.u, &in.g, &in.gk, &in.a, &in.b}) {
    if (p.any_bits > 0) random.ScatterAnyBits(*tensor, p.any_bits);
    Spoil(*tensor, 0, p.tokens_before);
    Spoil(*tensor, p.Start(p.Sequences()), p.tokens_after);
    if (p.spoiled == GdnSpoiled::kEverything) Spoil(*tensor, p.Start(1), p.lengths[1]);
  }
  if (p.any_bits > 0) random.ScatterAnyBits(in.state, p.any_bits);
  if (p.spoiled == GdnSpoiled::kFirstGate) Spoil(p.is_scan ? in.g : in.log_decay, p.Start(1), 1);
  if (p.spoiled == GdnSpoiled::kState) Spoil(in.state, p.Slot(1), 1);
  return in;
}

std::vector<double> GdnInputs::Rows(const HostTensor& tensor, int64_t sequence,
                                    int64_t head) const {
  if (tensor.size() == 0) return {};
  const int64_t heads = tensor.shape()[1];
  const int64_t channels = tensor.shape()[2];
  const int64_t start = problem.Start(sequence);
  std::vector<double> values(problem.lengths[sequence] * channels);
  for (int64_t token = 0; token < problem.lengths[sequence]; ++token) {
    const int64_t row = (start + token) * heads + head / (problem.heads / heads);
    tensor.Get(row * channels, std::span(values).subspan(token * channels, channels));
  }
  return values;
}

std::vector<double> GdnInputs::Matrix(const HostTensor& states, int64_t slot, int64_t head) const {
  const GdnProblem& p = problem;
  std::vector<double> values(p.d_k * p.d_v);
  const int64_t first = (slot * p.heads + head) * std::ssize(values);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const bool transposed = p.state_layout == GdnStateLayout::kValueByKey;
    values[i] = states.Get(first + (transposed ? i % p.d_v * p.d_k + i / p.d_v : i));
  }
  return values;
}

std::vector<double> GdnInputs::InitialState(int64_t sequence, int64_t head) const {
  const GdnProblem& p = problem;
  const int64_t accepted = p.checkpoints.accepted.empty() ? 0 : p.checkpoints.accepted[sequence];
  const int64_t slot = accepted > 0 ? p.CheckpointSlot(sequence, accepted - 1) : p.Slot(sequence);
  const bool resumes = p.resumes.empty() || p.resumes[sequence] != 0;
  if (!resumes || slot == kGdnPaddingIndex || (accepted == 0 && !p.has_initial_state)) return {};
  return Matrix(accepted > 0 && p.checkpoints.own_slots > 0 ? checkpoints : state, slot, head);
}

GdnTokens GdnInputs::Tokens(int64_t sequence, int64_t head) const {
  return {.length = problem.lengths[sequence],
          .d_k = problem.d_k,
          .d_v = problem.d_v,
          .q = Rows(q, sequence, head),
          .k = Rows(k, sequence, head),
          .v = Rows(v, sequence, head),
          .log_decay = Rows(log_decay, sequence, head),
          .beta = Rows(beta, sequence, head),
          .initial_state = InitialState(sequence, head),
          .scale = problem.Scale()};
}

GdnScanInput GdnInputs::ScanInput(int64_t sequence, int64_t head) const {
  GdnScanInput input = {.length = problem.lengths[sequence],
                        .d_k = problem.d_k,
                        .d_v = problem.d_v,
                        .k = Rows(k, sequence, head),
                        .w = Rows(w, sequence, head),
                        .u = Rows(u, sequence, head),
                        .g = Rows(g, sequence, head),
                        .gk = Rows(gk, sequence, head),
                        .initial_state = InitialState(sequence, head)};
  for (double& gate : input.g) gate *= ToNatural(problem.g_base);
  for (double& gate : input.gk) gate *= ToNatural(problem.gk_base);
  return input;
}

}  // namespace lockstep::conformance
