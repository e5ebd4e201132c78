#include "tools/bench/calls/call_list.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/runtime/status_macros.h"
#include "conformance/support/random.h"
#include "tools/base/errors.h"
#include "tools/base/params.h"
#include "tools/base/strict_json.h"
#include "tools/bench/calls/attention_params.h"
#include "tools/bench/job/random_matrix.h"

namespace lockstep::bench {
namespace {

using Json = nlohmann::json;
using Integers = std::vector<int64_t>;

// The keys of one call. Like a ParamReader, it goes on after an error and refuses unasked keys.
class Description {
 public:
  // `entries` counts the requests, sequences and groups of the whole list.
  Description(const Json& call, int64_t& entries) : call_(call), entries_(entries) {}

  absl::Status Verdict() const {
    for (const auto& [key, value] : call_.items()) {
      if (std::ranges::count(asked_, key) > 0) continue;
      return base::Invalid("the key ", base::Quoted(key), " is unknown; this operator takes ",
                           absl::StrJoin(asked_, ", "));
    }
    return status_;
  }
  const absl::Status& status() const { return status_; }

  bool Has(const std::string& key) {
    if (std::ranges::count(asked_, key) == 0) asked_.push_back(key);
    return call_.contains(key);
  }

  template <typename... Parts>
  bool Require(bool holds, const std::string& key, const Parts&... parts) {
    if (!holds) status_.Update(base::Invalid("'", key, "' ", parts...));
    return holds;
  }

  bool Flag(const std::string& key) {
    return Has(key) && Require(At(key).is_boolean(), key, "must be true or false") &&
           At(key).get<bool>();
  }

  size_t Choice(const std::string& key, const std::vector<std::string>& names) {
    const size_t index =
        std::ranges::find(names, At(key), [](const auto& n) { return Json(n); }) - names.begin();
    Require(index < names.size(), key, "must be one of ", absl::StrJoin(names, ", "));
    return index % names.size();
  }

  int64_t Integer(const std::string& key) {
    return Require(IsInteger(At(key), 1), key, "must be a whole number from 1 to ", kMaxExtent)
               ? At(key).get<int64_t>()
               : 1;
  }

  std::pair<int64_t, int64_t> Pair(const std::string& key, const char* form) {
    const Json& pair = At(key);
    if (!Require(IsList(pair, 2, 1), key, "must be ", form, ", each from 1 to ", kMaxExtent))
      return {1, 1};
    return {pair[0], pair[1]};
  }

  // From a list of [how many, `width` numbers], each entry as often as it says, and shuffled.
  std::vector<Integers> Entries(const std::string& key, size_t width, const char* form) {
    const Json& list = At(key);
    std::vector<Integers> entries;
    for (size_t i = 0; list.is_array() && i < list.size(); ++i) {
      const Json& entry = list[i];
      if (!Require(IsList(entry, width + 1, 0), key, "entry ", i + 1, " must be ", form,
                   ", each from 0 to ", kMaxExtent) ||
          !Require(std::ssize(entries) + entry[0].get<int64_t>() <= kMaxCallEntries, key,
                   "has more than ", kMaxCallEntries, " in all")) {
        break;
      }
      entries.insert(entries.end(), entry[0].get<size_t>(),
                     Integers(entry.begin() + 1, entry.end()));
    }
    entries_ += std::ssize(entries);
    Require(entries_ <= kMaxListEntries, key, "brings the list to more than ", kMaxListEntries,
            " requests, sequences and groups");
    Require(!entries.empty(), key, "must be a list of ", form, " that is not empty");
    std::vector<Integers> shuffled;
    for (const int32_t i : conformance::Random(kSeed, key).Permutation(std::ssize(entries)))
      shuffled.push_back(entries[i]);
    return shuffled;
  }

  template <typename Read>
  void ReadParams(const Read& read) {
    const auto params = base::ParseParams(Has("params") ? At("params").dump() : "{}", "'params'");
    base::ParamReader reader(params.value_or(base::Params()));
    read(reader);
    status_.Update(params.ok() ? Within("'params'", reader.Verdict()) : params.status());
  }

 private:
  const Json& At(const std::string& key) {
    static const Json absent;
    return Require(Has(key), key, "is missing") ? call_[key] : absent;
  }

  // 4096.0 counts, since many programs write numbers so.
  static bool IsInteger(const Json& value, int64_t lowest) {
    if (!value.is_number()) return false;
    const auto real = value.get<double>();
    return real == std::floor(real) && real >= lowest && real <= kMaxExtent;
  }
  static bool IsList(const Json& value, size_t size, int64_t lowest) {
    return value.is_array() && value.size() == size &&
           std::ranges::all_of(value, [=](const Json& each) { return IsInteger(each, lowest); });
  }

  const Json& call_;
  int64_t& entries_;
  std::vector<std::string> asked_;
  absl::Status status_;
};

void Refuse(Call& call, bool is_asked_for, const char* reason) {
  if (is_asked_for && call.refusal.empty()) call.refusal = reason;
}

void ReadAttention(Description& in, Arch arch, Call& call) {
  const auto type = [&](const std::string& key) {
    const std::array types = {DataType::kBf16, DataType::kF16, NativeFp8(arch)};
    return types.at(in.Choice(key, {"bf16", "f16", "fp8"}));
  };
  AttentionProblem p = {.type = type("q")};
  if (in.Has("kv")) p.kv_type = type("kv");
  std::tie(p.q_heads, p.kv_heads) = in.Pair("heads", "[query heads, KV heads]");
  std::tie(p.dim, p.v_dim) = in.Pair("dims", "[qk channels, v channels]");
  for (const Integers& request : in.Entries("requests", 2, "[how many, queries, keys]"))
    p.requests.push_back({request[0], request[1]});
  if (in.Has("page_size")) p.page_size = in.Integer("page_size");
  p.sinks = in.Flag("sinks");
  p.alibi_slopes = in.Flag("alibi_slopes");
  // Scales bring the bench's fp8 values to a size near 1, as an engine's do.
  if (SizeOf(p.type) == 1) p.q_scale = 1 / TypicalSize(p.type);
  if (SizeOf(p.CacheType()) == 1) p.k_scale = p.v_scale = 1 / TypicalSize(p.CacheType());
  in.ReadParams([&](base::ParamReader& params) {
    ReadAttentionParams(params, p);
    if (call.op == "prefill") ReadPrefillParams(params, p);
    if (call.op == "mla") ReadScales(params, p);
  });
  p.lse.reset();
  Refuse(call, call.op != "prefill" && (p.sinks || p.alibi_slopes),
         "only prefill takes sinks and slopes");
  if (call.op == "mha") {
    Refuse(call, p.page_size > 0, "MHA takes no pages");
    Refuse(call, p.CacheType() != p.type, "MHA's keys have the type of its queries");
  }
  if (call.op == "mla") {
    Refuse(call, !p.IsMla() || p.kv_heads != 1, "MLA has one KV head, and the dims 576 and 512");
  } else {
    Refuse(call, p.IsMla() || p.IsMha() != (call.op == "mha"),
           "prefill has one head dimension, and MHA has 192 and 128");
  }
  call.problem = p;
}

void ReadGemm(Description& in, Arch arch, Call& call) {
  using enum GemmType;
  const auto type = [&](const std::string& key) {
    constexpr std::array kTypes = {kBf16,           kF16,   kScaledI8, kScaledFp8,
                                   kBlockScaledFp8, kMxfp8, kMxfp4};
    return kTypes.at(
        in.Choice(key, {"bf16", "f16", "i8/row", "fp8/row", "fp8/block", "mxfp8", "mxfp4"}));
  };
  const GemmType a = type("a");
  const GemmType b = type("b");
  const bool is_grouped = in.Has("groups");
  in.Require(!(in.Has("m") && is_grouped), "m", "and 'groups' exclude each other");
  int64_t m = is_grouped ? 0 : in.Integer("m");
  std::vector<int64_t> groups;
  if (is_grouped) {
    for (const Integers& group : in.Entries("groups", 1, "[how many, rows]"))
      m += groups.emplace_back(group[0]);
  }
  const int64_t n = in.Integer("n");
  const int64_t k = in.Integer("k");
  GemmProblem p = GemmOf(a, arch, m, n, k, a == kF16 ? DataType::kF16 : DataType::kBf16);
  if (a != b) {
    const GemmProblem weights = GemmOf(b, arch, m, n, k);
    Refuse(call, weights.input == p.input, "A and B in fp8 need scales of one kind");
    p.weights = weights.input;
    p.b_scale = weights.b_scale;
  }
  // No peer asks for another order, so these have that of checkpoints.
  if (is_grouped || a != b) p.a_scale_order = p.b_scale_order = ScaleOrder::kRowMajor;
  p.groups = groups;
  call.problem = p;
}

void ReadGdn(Description& in, Arch /*arch*/, Call& call) {
  // vLLM and SGLang have this layout.
  GdnProblem p = {.has_max_length = true,
                  .state_layout = GdnStateLayout::kValueByKey,
                  .in_place = true,
                  .l2norm_qk = true};
  std::tie(p.heads, p.key_heads) = in.Pair("heads", "[value heads, key heads]");
  std::tie(p.d_k, p.d_v) = in.Pair("dims", "[key channels, value channels]");
  for (const Integers& sequence : in.Entries("sequences", 1, "[how many, tokens]"))
    p.lengths.push_back(sequence[0]);
  p.checkpoints.every = in.Has("state_every") ? in.Integer("state_every") : 0;
  call.problem = InPool(p);
}

absl::StatusOr<Call> ReadCall(const std::string& name, const Json& json, Arch arch,
                              int64_t& entries) {
  if (!json.is_object()) return base::Invalid("it must be a JSON object");
  const std::vector<std::string> ops = {"prefill", "mha", "mla", "gemm", "gdn"};
  Description in(json, entries);
  Call call = {.name = name, .op = ops[in.Choice("op", ops)]};
  LOCKSTEP_RETURN_IF_ERROR(in.status());
  (call.op == "gemm" ? ReadGemm : call.op == "gdn" ? ReadGdn : ReadAttention)(in, arch, call);
  LOCKSTEP_RETURN_IF_ERROR(in.Verdict());
  const absl::Status posed = Validate(call.problem);
  if (!posed.ok()) call.refusal = absl::StrCat("the bench cannot pose it: ", posed.message());
  return call;
}

// Of a valid object. An ordered_json would cost the square of the number of any object's keys.
std::vector<std::string> KeysInOrder(std::string_view text) {
  std::vector<std::string> keys;
  std::ignore = Json::parse(text, [&](int depth, Json::parse_event_t event, const Json& item) {
    if (depth == 1 && event == Json::parse_event_t::key) keys.push_back(item);
    return depth == 0;
  });
  return keys;
}

}  // namespace

absl::StatusOr<std::vector<Call>> ParseCallList(std::string_view text, Arch arch) {
  LOCKSTEP_ASSIGN_OR_RETURN(const Json list,
                            base::ParseJsonObject(text, "the list of calls", kMaxCallListBytes));
  if (list.empty() || list.size() > kMaxCalls) {
    return base::Invalid("the list has ", list.size(), " calls; it must have from 1 to ",
                         kMaxCalls);
  }
  std::vector<Call> calls;
  int64_t entries = 0;
  for (const std::string& name : KeysInOrder(text)) {
    absl::StatusOr<Call> call = ReadCall(name, list[name], arch, entries);
    LOCKSTEP_RETURN_IF_ERROR(Within("the call " + base::Quoted(name), call.status()));
    calls.push_back(*std::move(call));
  }
  return calls;
}

}  // namespace lockstep::bench
