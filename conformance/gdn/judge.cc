#include "conformance/gdn/judge.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "common/device/layout.h"
#include "common/runtime/status_macros.h"
#include "conformance/gdn/model.h"
#include "conformance/gdn/reference.h"
#include "conformance/gdn/reproducible.h"
#include "conformance/support/device_buffer.h"
#include "conformance/support/reproducible.h"

namespace lockstep::conformance {
namespace {

constexpr double kBf16Roundoff = 0x1p-8;

// One head of one sequence.
class HeadJudge {
 public:
  HeadJudge(const GdnInputs& inputs, const GdnOutputs& outputs, int64_t sequence, int64_t head,
            Accuracy& accuracy)
      : in_(inputs),
        p_(inputs.problem),
        out_(outputs),
        sequence_(sequence),
        head_(head),
        accuracy_(accuracy) {}

  absl::Status Judge(int64_t first_chunk, int64_t longest_decode) const {
    if (p_.numerics == Numerics::kReproducible || p_.lengths[sequence_] <= longest_decode)
      LOCKSTEP_RETURN_IF_ERROR(Reproducible(first_chunk));
    if (p_.any_bits > 0) return absl::OkStatus();
    return p_.is_scan ? Scan(first_chunk) : Whole();
  }

 private:
  absl::Status Reproducible(int64_t first_chunk) const {
    const ReproducibleGdn wanted(in_, sequence_, head_);
    // Doubles do not keep a NaN's payload, so ExpectOneNan() looks at that.
    const auto same = [&](const char* name, DataType type, const Shape& shape,
                          const std::vector<double>& model, const std::vector<double>& actual) {
      return Compare({name, Tier::kIdentical, OutputOf(type, shape, model)},
                     OutputOf(type, shape, actual), accuracy_);
    };
    if (p_.is_scan) {
      LOCKSTEP_RETURN_IF_ERROR(
          same("h", DataType::kBf16, {Chunks(), p_.d_k, p_.d_v}, wanted.h, ActualH(first_chunk)));
    }
    if (!p_.is_scan || p_.has_v_new) {
      LOCKSTEP_RETURN_IF_ERROR(same(p_.is_scan ? "v_new" : "o", p_.type,
                                    {p_.lengths[sequence_], p_.d_v}, wanted.values,
                                    in_.Rows(out_.values, sequence_, head_)));
    }
    LOCKSTEP_RETURN_IF_ERROR(ForEachCheckpoint([&](int64_t j, const std::vector<double>& actual) {
      return same("state", p_.state_type, {p_.d_k, p_.d_v}, wanted.checkpoints[j], actual);
    }));
    if (!HasFinalState()) return absl::OkStatus();
    return same("final state", p_.state_type, {p_.d_k, p_.d_v}, wanted.final_state, ActualState());
  }

  absl::Status Whole() const {
    GdnTokens tokens = in_.Tokens(sequence_, head_);
    std::vector<double> key_lengths;
    if (p_.l2norm_qk) {
      for (auto k = tokens.k.begin(); k != tokens.k.end(); k += p_.d_k) {
        key_lengths.push_back(std::sqrt(std::inner_product(k, k + p_.d_k, k, 1e-6)));
      }
      tokens = WithUnitKeys(std::move(tokens));
    }
    const GdnOutput exact = RecurGdn(tokens);
    const GdnModel model = ModelGdn(tokens, key_lengths, p_.type);
    LOCKSTEP_RETURN_IF_ERROR(Values("o", {exact.o, model.o.bounds}, model.o.values));
    LOCKSTEP_RETURN_IF_ERROR(
        ExpectNearRecurrence("o", in_.Rows(out_.values, sequence_, head_), exact.o, p_.state_type));
    LOCKSTEP_RETURN_IF_ERROR(
        FinalState({exact.final_state, model.final_state.bounds}, model.final_state.values));
    LOCKSTEP_RETURN_IF_ERROR(StateNearRecurrence(exact));
    return ForEachCheckpoint([&](int64_t j, const std::vector<double>& actual) {
      tokens.length = (j + 1) * p_.checkpoints.every;
      const std::vector<double> wanted = RecurGdn(tokens).final_state;
      const BoundedValues modelled = ModelGdn(tokens, key_lengths, p_.type).final_state;
      LOCKSTEP_RETURN_IF_ERROR(State("state", actual, {wanted, modelled.bounds}, modelled.values));
      return ExpectNearRecurrence("the state", actual, wanted, p_.state_type);
    });
  }

  // Calls judge(number, state) for each that was stored.
  template <typename JudgeOne>
  absl::Status ForEachCheckpoint(const JudgeOne& judge) const {
    const HostTensor& pool = p_.checkpoints.own_slots > 0 ? out_.checkpoints : out_.state;
    for (int64_t j = 0; j < p_.Checkpoints(sequence_); ++j) {
      const int64_t slot = p_.CheckpointSlot(sequence_, j);
      if (slot == kGdnPaddingIndex) continue;
      LOCKSTEP_RETURN_IF_ERROR(
          Within(absl::StrCat("checkpoint ", j), judge(j, in_.Matrix(pool, slot, head_))));
    }
    return absl::OkStatus();
  }

  // Each chunk's reference starts from the kernel's own h, which is checked in turn. That keeps
  // the bounds tight on a sequence of any length.
  absl::Status Scan(int64_t first_chunk) const {
    const GdnScanInput input = in_.ScanInput(sequence_, head_);
    const std::vector<double> h = ActualH(first_chunk);
    const GdnScan exact =
        ScanGdn(input, {.snapshots = h, .roundoff = kBf16Roundoff, .splits_updates = true});
    const GdnScan model =
        ScanGdn(input, {.narrow = [](double x) { return RoundTo(DataType::kBf16, x); },
                        .snapshots = h,
                        .splits_updates = true});
    LOCKSTEP_RETURN_IF_ERROR(
        Bounded("h", DataType::kBf16, {Chunks(), p_.d_k, p_.d_v}, h, exact.h, model.h.values));
    if (p_.has_v_new) LOCKSTEP_RETURN_IF_ERROR(Values("v_new", exact.v_new, model.v_new.values));
    LOCKSTEP_RETURN_IF_ERROR(FinalState(exact.final_state, model.final_state.values));
    if (!p_.is_prepared) return absl::OkStatus();
    // On repeated keys, w and u in bf16 already lead away from the tokens' recurrence. Only an
    // initial state outweighs that.
    if (p_.keys == GdnKeys::kRepeated && !p_.has_initial_state) {
      return StateNearRecurrence({.final_state = ScanGdn(input).final_state.values});
    }
    return StateNearRecurrence(RecurGdn(in_.Tokens(sequence_, head_)));
  }

  int64_t Chunks() const { return CeilDiv(p_.lengths[sequence_], kGdnChunk); }
  std::vector<double> ActualH(int64_t first_chunk) const {
    std::vector<double> h;
    for (int64_t chunk = first_chunk; chunk < first_chunk + Chunks(); ++chunk) {
      const std::vector<double> matrix = in_.Matrix(out_.h, chunk, head_);
      h.insert(h.end(), matrix.begin(), matrix.end());
    }
    return h;
  }
  bool HasFinalState() const {
    for (int64_t j = 0; j < p_.Checkpoints(sequence_) && p_.checkpoints.own_slots == 0; ++j) {
      if (p_.CheckpointSlot(sequence_, j) == p_.Slot(sequence_)) return false;
    }
    return p_.has_final_state && p_.Slot(sequence_) != kGdnPaddingIndex;
  }
  std::vector<double> ActualState() const {
    return in_.Matrix(out_.state, p_.Slot(sequence_), head_);
  }

  absl::Status Bounded(const char* name, DataType type, const Shape& shape,
                       const std::vector<double>& actual, const BoundedValues& exact,
                       const std::vector<double>& model) const {
    return Compare({name, Tier::kBounded, {type, shape, model}, exact.values, exact.bounds},
                   {type, shape, actual}, accuracy_);
  }

  absl::Status Values(const char* name, const BoundedValues& exact,
                      const std::vector<double>& model) const {
    return Bounded(name, p_.type, {p_.lengths[sequence_], p_.d_v},
                   in_.Rows(out_.values, sequence_, head_), exact, model);
  }

  absl::Status FinalState(const BoundedValues& exact, const std::vector<double>& model) const {
    return HasFinalState() ? State("final state", ActualState(), exact, model) : absl::OkStatus();
  }

  absl::Status State(const char* name, const std::vector<double>& actual, BoundedValues exact,
                     const std::vector<double>& model) const {
    for (size_t i = 0; i < exact.bounds.size() && p_.state_type == DataType::kBf16; ++i) {
      exact.bounds[i] += kBf16Roundoff * (std::abs(exact.values[i]) + exact.bounds[i]);
    }
    return Bounded(name, p_.state_type, {p_.d_k, p_.d_v}, actual, exact, model);
  }

  absl::Status StateNearRecurrence(const GdnOutput& exact) const {
    if (!HasFinalState()) return absl::OkStatus();
    return ExpectNearRecurrence("the final state", ActualState(), exact.final_state, p_.state_type);
  }

  const GdnInputs& in_;
  const GdnProblem& p_;
  const GdnOutputs& out_;
  int64_t sequence_;
  int64_t head_;
  Accuracy& accuracy_;
};

std::span<const uint8_t> RowBytes(const HostTensor& tensor, int64_t first, int64_t count) {
  if (tensor.size() == 0) return {};
  const size_t width = tensor.bytes().size() / tensor.shape()[0];
  return tensor.bytes().subspan(first * width, count * width);
}

// Without `before`, the pool began as poison.
absl::Status ExpectOtherSlotsKept(const HostTensor& before, const HostTensor& after,
                                  const std::set<int64_t>& written) {
  for (int64_t slot = 0; slot < after.shape()[0]; ++slot) {
    const auto now = RowBytes(after, slot, 1);
    if (written.contains(slot) ||
        (before.size() > 0 ? std::ranges::equal(now, RowBytes(before, slot, 1)) : IsPoison(now))) {
      continue;
    }
    return absl::DataLossError(absl::StrCat("slot ", slot, " has no state, but was written"));
  }
  return absl::OkStatus();
}

absl::Status ExpectOthersUntouched(const GdnInputs& in, const GdnOutputs& out) {
  const GdnProblem& p = in.problem;
  if (!IsPoison(RowBytes(out.values, 0, p.tokens_before)) ||
      !IsPoison(RowBytes(out.values, p.Start(p.Sequences()), p.tokens_after))) {
    return absl::DataLossError("a token that no sequence owns was written");
  }
  std::set<int64_t> states;
  std::set<int64_t> checkpoints;
  for (int64_t n = 0; n < p.Sequences(); ++n) {
    states.insert(p.Slot(n));
    for (int64_t j = 0; j < p.Checkpoints(n); ++j)
      (p.checkpoints.own_slots > 0 ? checkpoints : states).insert(p.CheckpointSlot(n, j));
  }
  LOCKSTEP_RETURN_IF_ERROR(ExpectOtherSlotsKept(in.checkpoints, out.checkpoints, checkpoints));
  return ExpectOtherSlotsKept(p.in_place ? in.state : HostTensor(), out.state, states);
}

// For a problem whose sequences own all of the outputs.
absl::Status ExpectOneNan(const GdnOutputs& out, Accuracy& accuracy) {
  for (const HostTensor* tensor : {&out.values, &out.state, &out.h}) {
    const HostTensor wanted = OutputOf(tensor->type(), tensor->shape(), tensor->Values());
    LOCKSTEP_RETURN_IF_ERROR(Compare({.name = "an output", .model = wanted}, *tensor, accuracy));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status JudgeGdn(const GdnInputs& inputs, const GdnOutputs& outputs, int64_t longest_decode,
                      Accuracy& accuracy) {
  const GdnProblem& p = inputs.problem;
  const std::vector<int32_t> first_chunks = p.FirstChunks();
  for (int64_t n = 0; n < p.Sequences(); ++n) {
    for (int64_t head = 0; head < p.heads; ++head) {
      const HeadJudge judge(inputs, outputs, n, head, accuracy);
      LOCKSTEP_RETURN_IF_ERROR(Within(absl::StrCat("sequence ", n, ", head ", head),
                                      judge.Judge(first_chunks[n], longest_decode)));
    }
  }
  if (p.is_scan && !p.is_dense) {
    LOCKSTEP_RETURN_IF_ERROR(Compare({.name = "chunk_offsets", .model = IndexTensor(first_chunks)},
                                     outputs.chunk_offsets, accuracy));
  }
  if (p.any_bits > 0) LOCKSTEP_RETURN_IF_ERROR(ExpectOneNan(outputs, accuracy));
  return ExpectOthersUntouched(inputs, outputs);
}

absl::Status ExpectNearRecurrence(const char* name, std::span<const double> actual,
                                  std::span<const double> exact, DataType state_type) {
  if (std::ssize(exact) < kMinRmsElements) return absl::OkStatus();
  const double limit = state_type == DataType::kBf16 ? 2e-2 : 5e-3;
  double error_squares = 0;
  double squares = 0;
  for (size_t i = 0; i < exact.size(); ++i) {
    if (std::isnan(exact[i])) continue;
    error_squares += (actual[i] - exact[i]) * (actual[i] - exact[i]);
    squares += exact[i] * exact[i];
  }
  if (error_squares <= limit * limit * squares) return absl::OkStatus();
  return absl::DataLossError(
      absl::StrFormat("the RMS error of %s is %.3g of the recurrence's RMS; the limit is %g", name,
                      std::sqrt(error_squares / squares), limit));
}

}  // namespace lockstep::conformance
