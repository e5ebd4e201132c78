#include "tools/cli/call_file.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "common/runtime/status_macros.h"
#include "tools/base/errors.h"
#include "tools/base/names.h"
#include "tools/cli/numbers.h"

namespace lockstep::cli {
namespace {

template <typename Map>
absl::Status RefuseOthers(const Map& given, const std::vector<std::string>& known) {
  for (const auto& [name, value] : given) {
    if (std::ranges::count(known, name) > 0) continue;
    if (name.starts_with(kExpectedPrefix)) continue;
    return base::Invalid("the input ", base::Quoted(name),
                         " is not supported; this operator takes ", absl::StrJoin(known, ", "));
  }
  return absl::OkStatus();
}

// Words that describe no file, whichever operator it is for: other names for `params`, and options
// as other operators and other libraries spell them.
constexpr auto kOptionWords = std::to_array<std::string_view>({"params",
                                                               "param",
                                                               "parameters",
                                                               "options",
                                                               "kwargs",
                                                               "causal",
                                                               "is_causal",
                                                               "scale",
                                                               "sm_scale",
                                                               "softmax_scale",
                                                               "window",
                                                               "window_left",
                                                               "window_right",
                                                               "window_size",
                                                               "sliding_window",
                                                               "softcap",
                                                               "logit_cap",
                                                               "num_splits",
                                                               "split_k",
                                                               "logits_soft_cap",
                                                               "alibi",
                                                               "alibi_slopes",
                                                               "rope",
                                                               "rope_theta",
                                                               "rope_scale",
                                                               "pos_encoding_mode",
                                                               "q_scale",
                                                               "k_scale",
                                                               "v_scale",
                                                               "kv_layout",
                                                               "lse_base",
                                                               "mask",
                                                               "attn_mask",
                                                               "out_dtype",
                                                               "output_dtype",
                                                               "o_dtype",
                                                               "alpha",
                                                               "transpose_a",
                                                               "transpose_b",
                                                               "l2norm_qk",
                                                               "use_qk_l2norm_in_kernel"});

absl::Status RefuseStrayOptions(const Safetensors& file,
                                const std::vector<std::string>& input_names,
                                const std::vector<std::string>& param_names) {
  for (const auto& [key, value] : file.metadata) {
    if (key == "params") continue;
    const auto is_key = [bare = base::BareName(key)](std::string_view name) {
      return base::BareName(name) == bare;
    };
    if (std::ranges::any_of(param_names, is_key) || std::ranges::any_of(kOptionWords, is_key)) {
      return base::Invalid("the metadata key ", base::Quoted(key),
                           " would be ignored; options belong in the JSON object 'params'");
    }
    const auto input = std::ranges::find_if(input_names, is_key);
    if (input != input_names.end() && !file.Has(*input)) {
      return base::Invalid("the metadata key ", base::Quoted(key), " would be ignored; save '",
                           *input, "' as a tensor");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckCall(const Metadata& metadata, const std::vector<std::string>& ops) {
  if (!metadata.contains("op")) return base::Invalid("__metadata__ has no 'op'");
  if (std::ranges::count(ops, OpOf(metadata)) == 0) {
    return base::Invalid("op ", base::Quoted(OpOf(metadata)), " is not supported; expected ",
                         absl::StrJoin(ops, ", "));
  }
  return ParseParams({.metadata = metadata}, "params").status();
}

}  // namespace

absl::StatusOr<Params> ParseParams(const Safetensors& file, const std::string& key) {
  if (!file.metadata.contains(key)) return Params();
  return base::ParseParams(file.metadata.at(key), key);
}

std::string OpOf(const Metadata& metadata) {
  return metadata.contains("op") ? metadata.at("op") : "";
}

absl::StatusOr<CallFile> CallFile::Read(const std::string& path,
                                        const std::vector<std::string>& ops) {
  const auto check = [&](const Metadata& metadata) { return CheckCall(metadata, ops); };
  LOCKSTEP_ASSIGN_OR_RETURN(Safetensors file, conformance::ReadSafetensors(path, check));
  const absl::StatusOr<Params> params = ParseParams(file, "params");
  LOCKSTEP_RETURN_IF_ERROR(Within(path, params.status()));
  return CallFile{.op = OpOf(file.metadata), .params = *params, .file = std::move(file)};
}

absl::Status CallFile::AcceptOnly(const std::vector<std::string>& input_names,
                                  const std::vector<std::string>& param_names) const {
  LOCKSTEP_RETURN_IF_ERROR(RefuseOthers(file.tensors, input_names));
  LOCKSTEP_RETURN_IF_ERROR(RefuseOthers(file.other_tensors, input_names));
  return RefuseStrayOptions(file, input_names, param_names);
}

absl::StatusOr<std::vector<int32_t>> CallFile::Indices(const std::string& name, size_t rank) const {
  LOCKSTEP_ASSIGN_OR_RETURN(const Numbers numbers, Numbers::Of(file, name));
  if (numbers.is_float || numbers.shape.size() != rank) {
    return base::Invalid("tensor '", name, "' is ", numbers.type_name,
                         conformance::ShapeText(numbers.shape), ", expected a ",
                         rank == 1 ? "list" : "matrix", " of integers");
  }
  std::vector<int32_t> indices(conformance::ElementCount(numbers.shape));
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    const double value = numbers.at(i);
    if (value < INT32_MIN || value > INT32_MAX) {
      return base::Invalid(absl::StrFormat("%s[%d] = %.16g does not fit in int32", name, i, value));
    }
    indices[i] = static_cast<int32_t>(value);
  }
  return indices;
}

}  // namespace lockstep::cli
