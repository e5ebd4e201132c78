#include "tools/bench/peers/prebuilt/description.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <utility>
#include <variant>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/runtime/status_macros.h"
#include "tools/base/errors.h"
#include "tools/base/strict_json.h"

namespace lockstep::bench {
namespace {

using nlohmann::json;

constexpr size_t kMaxTextBytes = 1024;
constexpr int kMaxThreads = 1024;
constexpr int kMaxLdsBytes = 1 << 20;
constexpr int kMaxClusterExtent = 16;
constexpr int kMaxWaitStates = 32;

constexpr auto kKeys = std::to_array<std::string_view>(
    {"arch", "file", "symbol", "op", "type", "layout", "rounding", "standing", "remark", "requires",
     "tried_if", "grid", "threads", "cluster", "lds_bytes", "arguments", "short_spacings",
     "early_overwrites"});

// A value of the file, and what to call it. A value that is not as asked for throws.
class Field {
 public:
  Field(const json& value, std::string label) : value_(&value), label_(std::move(label)) {}

  template <typename... Parts>
  void Require(bool holds, const Parts&... parts) const {
    if (!holds) throw std::invalid_argument(absl::StrCat(label_, " ", parts...));
  }

  bool Has(const std::string& key) const { return value_->contains(key); }
  Field operator[](const std::string& key) const {
    if (!Has(key)) throw std::invalid_argument("'" + key + "' is missing");
    return {value_->at(key), "'" + key + "'"};
  }

  // Any length will do if `length` is 0.
  std::vector<Field> List(size_t length = 0) const {
    Require(value_->is_array() && (length == 0 || value_->size() == length), "must be a list",
            length == 0 ? "" : absl::StrCat(" of ", length));
    Require(value_->size() <= kMaxPrebuiltListLength, "has more than ", kMaxPrebuiltListLength,
            " entries");
    std::vector<Field> entries;
    for (const json& entry : *value_)
      entries.emplace_back(entry, absl::StrCat(label_, " entry ", entries.size() + 1));
    return entries;
  }
  // Empty if the key is absent.
  std::vector<Field> ListAt(const std::string& key) const {
    return Has(key) ? (*this)[key].List() : std::vector<Field>();
  }

  bool Flag() const {
    Require(value_->is_boolean(), "must be true or false");
    return *value_;
  }

  // 256.0 counts, since many programs write numbers so.
  int64_t Integer(int64_t lowest, int64_t highest) const {
    const double real = value_->is_number() ? value_->get<double>() : NAN;
    Require(real == std::floor(real) && real >= lowest && real <= highest,
            "must be a whole number from ", lowest, " to ", highest);
    return static_cast<int64_t>(real);
  }

  std::string Text() const {
    std::string text = value_->is_string() ? value_->get<std::string>() : "";
    Require(!text.empty() && text.size() <= kMaxTextBytes &&
                std::ranges::all_of(text, absl::ascii_isprint),
            "must be a string of 1 to ", kMaxTextBytes, " printable ASCII characters");
    return text;
  }

  size_t Choice(const std::vector<std::string>& names) const {
    const auto found =
        std::ranges::find(names, value_->is_string() ? value_->get<std::string>() : "");
    Require(found != names.end(), "must be one of: ", absl::StrJoin(names, ", "));
    return found - names.begin();
  }
  template <typename Values, typename Name>
  auto Choice(const Values& values, const Name& name) const {
    std::vector<std::string> names;
    names.reserve(values.size());
    for (const auto& value : values) names.emplace_back(name(value));
    return values[Choice(names)];
  }

  std::string Expression(const NamedValues& names) const {
    if (value_->is_number()) return absl::StrCat(Integer(INT32_MIN, UINT32_MAX));
    Require(value_->is_string(), "must be a whole number or an expression in a string");
    std::string text = Text();
    const absl::Status status = Evaluate(text, names).status();
    Require(!absl::IsInvalidArgument(status), status.message());
    return text;
  }

 private:
  const json* value_;
  std::string label_;
};

std::vector<PrebuiltLayout> LayoutsFor(const PrebuiltKernel& kernel) {
  using enum PrebuiltLayout;
  if (std::holds_alternative<AttentionProblem>(kernel.op)) return {};
  if (std::holds_alternative<GdnProblem>(kernel.op))
    return {kHeadMajorValues, kHeadMajorGates, kValueByKeyStates};
  if (kernel.type == GemmType::kBlockScaledFp8) return {kPreshuffledB, kE8m0Scales};
  return {kPreshuffledB};
}

std::string_view LayoutName(PrebuiltLayout layout) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"preshuffled_b", "e8m0_scales", "head_major_values",
                                       "head_major_gates", "value_by_key_states"});
  return kNames.at(static_cast<size_t>(layout));
}

void ReadProblems(const Field& in, PrebuiltKernel& kernel) {
  using enum GemmType;
  const std::array<Problem, 3> ops = {GemmProblem(), AttentionProblem(), GdnProblem()};
  kernel.op = ops.at(in["op"].Choice({"gemm", "attention", "gdn_fwd_h"}));
  if (std::holds_alternative<GemmProblem>(kernel.op)) {
    kernel.type = in["type"].Choice(
        std::array{kBf16, kScaledI8, kScaledFp8, kBlockScaledFp8, kMxfp8, kMxfp4}, GemmTypeName);
  } else if (in.Has("type")) {
    in["type"].Require(false, "is only for gemm");
  }
  const std::vector<PrebuiltLayout> layouts = LayoutsFor(kernel);
  for (const Field& entry : in.ListAt("layout")) {
    entry.Require(!layouts.empty(), "is one too many; this operator has a single layout");
    kernel.layout.push_back(entry.Choice(layouts, LayoutName));
  }
  if (in.Has("rounding"))
    kernel.rounding = static_cast<Rounding>(in["rounding"].Choice({"nearest", "toward_zero"}));
  const NamedValues sizes = SizesOf(kernel.op);
  for (const Field& entry : in.ListAt("requires"))
    kernel.conditions.push_back(entry.Expression(sizes));
  if (in.Has("tried_if")) kernel.tried_if = in["tried_if"].Expression(sizes);
}

void ReadLaunch(const Field& in, PrebuiltKernel& kernel) {
  for (size_t i = 0; i < kernel.grid.size(); ++i) {
    kernel.grid[i] = in["grid"].List(3)[i].Expression(SizesOf(kernel.op));
    if (in.Has("cluster"))
      kernel.cluster[i] = in["cluster"].List(3)[i].Integer(1, kMaxClusterExtent);
  }
  kernel.threads = in["threads"].Integer(1, kMaxThreads);
  if (in.Has("lds_bytes")) kernel.lds_bytes = in["lds_bytes"].Integer(0, kMaxLdsBytes);
  const NamedValues names = ArgumentValuesOf(kernel.op, {});
  for (const Field& entry : in["arguments"].List())
    kernel.arguments.push_back(entry.Expression(names));
  for (const Field& entry : in.ListAt("short_spacings")) {
    const std::vector<Field> parts = entry.List(3);
    kernel.short_spacings.push_back(
        {parts[0].Text(), parts[1].Text(), static_cast<int>(parts[2].Integer(0, kMaxWaitStates))});
  }
  kernel.early_overwrites = in.Has("early_overwrites") && in["early_overwrites"].Flag();
}

void ReadKernel(const json& entry, PrebuiltKernel& kernel) {
  Field(kernel.name, "its name").Text();
  const Field in(entry, "it");
  in.Require(entry.is_object(), "must be a JSON object");
  for (const auto& [key, value] : entry.items()) {
    in.Require(std::ranges::count(kKeys, key) > 0, "has the unknown key ", base::Quoted(key),
               "; the keys are ",
               absl::StrJoin(std::vector<std::string>(kKeys.begin(), kKeys.end()), ", "));
  }
  kernel.arch = in["arch"].Choice(kArchs, ArchName);
  kernel.file = in["file"].Text();
  in["file"].Require(kernel.file.find('/') == std::string::npos,
                     "must name a file beside this one, without a '/'");
  kernel.symbol = in["symbol"].Text();
  kernel.standing = static_cast<Standing>(in["standing"].Choice({"strong", "neighbour", "weak"}));
  if (in.Has("remark") || kernel.standing != Standing::kStrong) kernel.remark = in["remark"].Text();
  ReadProblems(in, kernel);
  ReadLaunch(in, kernel);
}

}  // namespace

bool PrebuiltKernel::Has(PrebuiltLayout wanted) const {
  return std::ranges::count(layout, wanted) > 0;
}

std::string PrebuiltKernel::Label() const { return "the kernel " + base::Quoted(name); }

absl::StatusOr<std::vector<PrebuiltKernel>> ParsePrebuiltKernels(std::string_view text) {
  LOCKSTEP_ASSIGN_OR_RETURN(const json entries,
                            base::ParseJsonObject(text, "the description", kMaxPrebuiltFileBytes));
  if (entries.empty() || entries.size() > kMaxPrebuiltKernels) {
    return base::Invalid("the description has ", entries.size(),
                         " kernels; it must have from 1 to ", kMaxPrebuiltKernels);
  }
  std::vector<PrebuiltKernel> kernels;
  for (const auto& [name, entry] : entries.items()) {
    kernels.push_back({.name = name});
    try {
      ReadKernel(entry, kernels.back());
    } catch (const std::invalid_argument& error) {
      return base::Invalid(kernels.back().Label(), ": ", error.what());
    }
  }
  return kernels;
}

NamedValues SizesOf(const Problem& problem) {
  if (const auto* p = std::get_if<GemmProblem>(&problem)) {
    return {{"m", p->m}, {"n", p->n}, {"k", p->k}};
  }
  if (const auto* p = std::get_if<AttentionProblem>(&problem)) {
    return {{"requests", std::ssize(p->requests)},
            {"max_queries", p->Longest().queries},
            {"max_keys", p->Longest().keys},
            {"q_heads", p->q_heads},
            {"kv_heads", p->kv_heads},
            {"d_qk", p->dim},
            {"d_v", p->ValueDim()},
            {"causal", p->causal}};
  }
  const auto& p = std::get<GdnProblem>(problem);
  return {{"sequences", p.Sequences()}, {"tokens", p.Tokens()}, {"heads", p.heads},
          {"key_heads", p.key_heads},   {"d_k", p.d_k},         {"d_v", p.d_v}};
}

NamedValues ArgumentValuesOf(const Problem& problem, const conformance::Views& at) {
  NamedValues values = SizesOf(problem);
  const auto add = [&](std::initializer_list<const char*> operands) {
    for (const char* name : operands) values[name] = std::bit_cast<int64_t>(at[name].data);
  };
  if (std::holds_alternative<GemmProblem>(problem)) {
    add({"a", "b", "c", "a_scale", "b_scale"});
  } else if (const auto* p = std::get_if<AttentionProblem>(&problem)) {
    add({"q", "k", "v", "o", "qo_indptr", "kv_indptr"});
    values["sm_scale"] = std::bit_cast<uint32_t>(static_cast<float>(p->SmScale()));
  } else {
    add({"k", "w", "u", "g", "v_new", "h", "initial_state", "final_state", "cu_seqlens",
         "chunk_offsets"});
  }
  return values;
}

}  // namespace lockstep::bench
