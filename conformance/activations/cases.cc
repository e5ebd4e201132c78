#include "conformance/activations/cases.h"

#include <cstdint>
#include <string>

#include "absl/strings/str_split.h"
#include "conformance/activations/smollm2.h"
#include "conformance/attention/procedures.h"
#include "conformance/support/reproducible.h"
#include "conformance/support/safetensors.h"
#include "conformance/support/tensor.h"

namespace lockstep::conformance {
namespace {

// make_activations.py describes it.
const Safetensors& File() {
  static const Safetensors file = ParseSafetensors(SmolLm2File()).value();
  return file;
}

// Fills `to` from one layer's heads of the last tokens.
void CopyLayer(const HostTensor& from, int64_t layer, HostTensor& to) {
  const int64_t first_token = from.shape()[0] - to.shape()[0];
  const int64_t from_width = from.shape()[1] * from.shape()[2];
  const int64_t width = to.shape()[1] * to.shape()[2];
  for (int64_t i = 0; i < to.size(); ++i)
    to.Set(i, from.Get((first_token + i / width) * from_width + layer * width + i % width));
}

// The whole prompt in the model's bf16; then its end alone in f16, on paged and split keys.
std::vector<AttentionProblem> ProblemsOf(int64_t layer) {
  const Shape& q = File().tensors.at("q").shape();
  const AttentionProblem whole = {.requests = {{q[0], q[0]}},
                                  .q_heads = q[1] / File().tensors.at("k").shape()[1],
                                  .dim = q[2],
                                  .causal = true,
                                  .edit = [layer](AttentionInputs& inputs) {
                                    CopyLayer(File().tensors.at("q"), layer, inputs.q);
                                    CopyLayer(File().tensors.at("k"), layer, inputs.k);
                                    CopyLayer(File().tensors.at("v"), layer, inputs.v);
                                  }};
  AttentionProblem end = whole;
  end.requests[0].queries = 40;
  end.type = DataType::kF16;
  end.parts = 2;
  end.page_size = 16;
  return {whole, end};
}

}  // namespace

std::vector<Case> ActivationCases() {
  std::vector<Case> cases;
  for (const absl::string_view number : absl::StrSplit(File().metadata.at("layers"), ',')) {
    cases.push_back(attention::MakeCase("activations/layer_" + std::string(number),
                                        attention::CallEveryKernel, ProblemsOf(std::ssize(cases))));
  }
  AddReproducibleTwins({"activations/layer_9"}, {"activations"}, cases);
  return cases;
}

}  // namespace lockstep::conformance
