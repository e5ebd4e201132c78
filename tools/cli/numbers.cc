#include "tools/cli/numbers.h"

#include <cstring>
#include <map>

#include "absl/strings/ascii.h"
#include "common/runtime/status_macros.h"

namespace lockstep::cli {
namespace {

using conformance::OtherTensor;

template <typename T>
double ElementOf(const OtherTensor& tensor, int64_t index) {
  T value = 0;
  std::memcpy(&value, tensor.bytes.data() + index * sizeof(T), sizeof(T));
  return static_cast<double>(value);
}

}  // namespace

absl::StatusOr<Numbers> Numbers::Of(const conformance::Safetensors& file, const std::string& name) {
  const std::map<std::string, double (*)(const OtherTensor&, int64_t)> readers = {
      {"I16", ElementOf<int16_t>}, {"U16", ElementOf<uint16_t>}, {"U32", ElementOf<uint32_t>},
      {"I64", ElementOf<int64_t>}, {"U64", ElementOf<uint64_t>}, {"F64", ElementOf<double>}};
  if (const auto other = file.other_tensors.find(name);
      other != file.other_tensors.end() && readers.contains(other->second.dtype)) {
    const OtherTensor* tensor = &other->second;
    return Numbers{
        .type_name = absl::AsciiStrToLower(tensor->dtype),
        .is_float = tensor->dtype == "F64",
        .shape = tensor->shape,
        .at = [tensor, read = readers.at(tensor->dtype)](int64_t i) { return read(*tensor, i); }};
  }
  LOCKSTEP_ASSIGN_OR_RETURN(const conformance::HostTensor* tensor, FindTensor(file, name));
  return Numbers{.type_name = DataTypeName(tensor->type()),
                 .type = tensor->type(),
                 .is_float = conformance::IsFloat(tensor->type()),
                 .shape = tensor->shape(),
                 .at = [tensor](int64_t i) { return tensor->Get(i); }};
}

}  // namespace lockstep::cli
