#include "tools/cli/call_file.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/status_macros.h"
#include "tools/cli/strict_json.h"

namespace lockstep::cli {
namespace {

using conformance::HostTensor;

template <typename Map>
absl::Status RefuseOthers(const Map& given, const std::vector<std::string>& known,
                          const std::string& kind, bool allow_expected) {
  for (const auto& [name, value] : given) {
    if (std::ranges::count(known, name) > 0) continue;
    if (allow_expected && name.starts_with(kExpectedPrefix)) continue;
    return Invalid("the ", kind, " ", Quoted(name), " is not supported; this operator takes ",
                   absl::StrJoin(known, ", "));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Params> ParseParams(const Safetensors& file, const std::string& key) {
  Params params;
  if (!file.metadata.contains(key)) return params;
  LOCKSTEP_ASSIGN_OR_RETURN(const nlohmann::json json, ParseJsonObject(file.metadata.at(key), key));
  for (const auto& [name, value] : json.items()) {
    if (value.is_boolean()) {
      params[name] = value.get<bool>();
    } else if (value.is_number()) {
      params[name] = value.get<double>();
    } else if (value.is_string()) {
      params[name] = value.get<std::string>();
    } else {
      return Invalid(Quoted(name), " in ", key, " is not a boolean, a number or a string");
    }
  }
  return params;
}

absl::StatusOr<const HostTensor*> FindTensor(const Safetensors& file, const std::string& name) {
  if (file.tensors.contains(name)) return &file.tensors.at(name);
  if (!file.other_tensors.contains(name)) return Invalid("there is no tensor ", Quoted(name));
  return Invalid("tensor ", Quoted(name), " has dtype ", file.other_tensors.at(name),
                 ", which is not supported");
}

absl::StatusOr<CallFile> CallFile::Read(const std::string& path) {
  LOCKSTEP_ASSIGN_OR_RETURN(Safetensors file, ReadSafetensors(path, "op"));
  const absl::StatusOr<Params> params = ParseParams(file, "params");
  LOCKSTEP_RETURN_IF_ERROR(Within(path, params.status()));
  return CallFile{.op = file.metadata["op"], .params = *params, .file = std::move(file)};
}

absl::Status CallFile::AcceptOnly(const std::vector<std::string>& input_names,
                                  const std::vector<std::string>& param_names) const {
  LOCKSTEP_RETURN_IF_ERROR(RefuseOthers(file.tensors, input_names, "input", true));
  LOCKSTEP_RETURN_IF_ERROR(RefuseOthers(file.other_tensors, input_names, "input", true));
  return RefuseOthers(params, param_names, "parameter", false);
}

absl::StatusOr<const HostTensor*> CallFile::Input(const std::string& name, size_t rank) const {
  LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor* tensor, FindTensor(file, name));
  if (tensor->shape().size() == rank) return tensor;
  return Invalid("tensor '", name, "' has ", tensor->shape().size(), " dimensions, not ", rank);
}

}  // namespace lockstep::cli
