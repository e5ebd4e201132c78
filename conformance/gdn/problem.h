// One call of either entry point of the gated delta net, as the suite, `lockstep bench` and
// `lockstep run` describe it.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "common/data_type.h"
#include "common/gdn.h"
#include "conformance/gdn/reference.h"
#include "conformance/support/random.h"
#include "conformance/support/tensor.h"

namespace lockstep::conformance {

enum class GdnKeys : uint8_t {
  kNormal,
  kPositive,  // Uniform from 0 to 1, so that any two are much alike.
  kRepeated,  // As GdnRun says. Tokens outside the run have normal keys.
};

struct GdnRun {
  int64_t first = 0;
  int64_t end = std::numeric_limits<int64_t>::max();  // Later queries are the run's first key.
  int64_t period = 1;                                 // So many keys take turns.
  double noise = 0;                                   // Relative to a key's length.
};

enum class GdnMemory : uint8_t {
  kTokenMajor,
  kHeadMajor,
  kViews,       // Gaps between heads, tokens, sequences, slots and chunks.
  kFar,         // Such gaps that offsets pass 4 GiB.
  kStraddling,  // Each tensor lies across a multiple of 4 GiB.
  kUnaligned,   // As kViews, with addresses and strides of an odd number of elements.
};

// What is NaN in the second sequence.
enum class GdnSpoiled : uint8_t { kNothing, kEverything, kFirstGate, kState };

struct GdnRange {
  double low = 0;
  double high = 0;
};

// Which of GdnGates a call has, and their types. What is absent leaves g or beta as it is.
struct GdnGateTypes {
  std::optional<DataType> a, a_log, dt_bias, b;
  double softplus_beta = 1;
  double softplus_threshold = 20;
  GdnBetaActivation b_activation = GdnBetaActivation::kSigmoid;
};

struct GdnCheckpointTable {
  int64_t every = 0;
  int64_t width = 0;
  std::vector<int32_t> indices;
  bool consecutive = false;
  std::vector<int32_t> accepted;
  int64_t own_slots = 0;  // Of a pool of their own. With 0 they share the state's, in place.
};

struct GdnInputs;

// A field that GdnArgs or GdnScanArgs has too means the same.
struct GdnProblem {
  std::string Describe() const;
  int64_t Sequences() const { return std::ssize(lengths); }
  int64_t Start(int64_t sequence) const;
  int64_t Tokens() const { return Start(Sequences()) + tokens_after; }
  int64_t Chunks() const { return FirstChunks().back(); }
  // [sequences + 1]: where each sequence's tokens, or its chunks, start.
  std::vector<int32_t> FirstTokens() const;
  std::vector<int32_t> FirstChunks() const;
  double Scale() const;
  int64_t Slots() const { return indices.empty() ? Sequences() : pool_slots; }
  // These two give kGdnPaddingIndex for what has no slot.
  int64_t Slot(int64_t sequence) const;
  int64_t CheckpointSlot(int64_t sequence, int64_t checkpoint) const;
  // How many the sequence reaches, with or without a slot.
  int64_t Checkpoints(int64_t sequence) const;

  std::vector<int64_t> lengths;
  int64_t heads = 1;
  int64_t key_heads = 1;
  int64_t d_k = 128;
  int64_t d_v = 128;
  bool is_scan = false;
  bool is_dense = false;
  bool has_max_length = false;
  // Tokens that no sequence owns.
  int64_t tokens_before = 0;
  int64_t tokens_after = 0;
  GdnMemory memory = GdnMemory::kTokenMajor;
  int64_t value_slice = 0;
  Numerics numerics = Numerics::kFast;

  // For the suite's data.
  GdnKeys keys = GdnKeys::kNormal;
  GdnRun run;
  double key_length = 1;
  double value_size = 1;  // Multiplies v and the initial state.
  int64_t first_zero_key = std::numeric_limits<int64_t>::max();
  // Weak by default: a strong decay would hide a state that is carried wrongly.
  GdnRange log_decay = {-0.02, 0};
  double special_log_decay = 0;  // Takes the place of the others for this share of the tokens.
  double special_share = 0;
  GdnRange beta = {0, 1};
  std::optional<double> late_beta;  // Takes the place of the others from this token on.
  int64_t first_late_token = 0;
  GdnSpoiled spoiled = GdnSpoiled::kNothing;
  std::function<void(GdnInputs& inputs)> edit;
  // If not 0, one input in so many has any bits, and so no bound applies.
  int any_bits = 0;

  DataType state_type = DataType::kF32;
  GdnStateLayout state_layout = GdnStateLayout::kKeyByValue;
  bool has_initial_state = true;
  bool has_final_state = true;
  bool in_place = false;
  std::vector<int32_t> indices;
  int64_t pool_slots = 0;

  // Only for the whole operator.
  bool l2norm_qk = false;
  std::optional<double> scale;
  DataType type = DataType::kBf16;
  GdnGateTypes gates;
  GdnCheckpointTable checkpoints;
  std::vector<uint8_t> resumes;  // GdnArgs::has_initial_state.
  bool zero_is_padding = false;
  bool has_int64_indices = false;
  bool token_by_token = false;
  int64_t segment_tokens = 0;

  // Only for the scan.
  bool has_g = true;
  bool has_gk = false;
  GdnGateBase g_base = GdnGateBase::kNatural;
  GdnGateBase gk_base = GdnGateBase::kNatural;
  bool has_v_new = true;
  // Whether w and u come from the stages before the scan, which makes it part of the recurrence.
  // Otherwise they are random.
  bool is_prepared = false;
};

// Tensors are [token, head, channel].
struct GdnInputs {
  static GdnInputs Draw(const GdnProblem& problem, Random& random);

  // One head of one sequence. States are [d_k, d_v], whatever the problem's layout.
  GdnTokens Tokens(int64_t sequence, int64_t head) const;  // q and k are not normalised.
  GdnScanInput ScanInput(int64_t sequence, int64_t head) const;
  std::vector<double> Rows(const HostTensor& tensor, int64_t sequence, int64_t head) const;
  std::vector<double> Matrix(const HostTensor& states, int64_t slot, int64_t head) const;
  std::vector<double> InitialState(int64_t sequence, int64_t head) const;  // Empty for zeros.

  GdnProblem problem;
  HostTensor q, k, v, log_decay, beta;
  HostTensor w, u, g, gk;  // Only for the scan.
  HostTensor state;        // [slot, elements]
  // The call gets these in place of log_decay and beta, which then have what they stand for.
  HostTensor a, b, a_log, dt_bias;
  HostTensor checkpoints;  // Their own pool, before the call.
};

}  // namespace lockstep::conformance
