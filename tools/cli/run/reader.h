// Reads a call file into a problem of conformance/, and takes the call's results back.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/data_type.h"
#include "common/operator.h"
#include "common/runtime/status_macros.h"
#include "conformance/support/operands.h"
#include "conformance/support/tensor.h"
#include "tools/base/errors.h"
#include "tools/base/params.h"
#include "tools/cli/call_file.h"

namespace lockstep::cli {

using conformance::HostTensor;
using conformance::Operands;
using conformance::Shape;
using conformance::ShapeText;

// For an extent that is not prescribed.
inline constexpr int64_t kAny = -1;
inline constexpr int64_t kMaxOutputBytes =
    conformance::kMaxSafetensorsBytes - conformance::kMaxHeaderBytes;

struct CallResult {
  std::map<std::string, HostTensor> outputs;
  KernelPlan plan;
};

// An operator takes the parameters and inputs that it asks for here, so it must ask for all of them
// before it calls CallVerdict(). Reading goes on after an error, with empty values.
class Reader : public base::ParamReader {
 public:
  explicit Reader(CallFile& call) : ParamReader(call.params), call_(call) {}

  const CallFile& call() const { return call_; }
  // Refuses what was not asked for, or else gives the first error.
  absl::Status CallVerdict() const;

  // These two only look, and do not count as asking.
  bool Has(const std::string& name) const { return call_.file.Has(name); }
  Shape ShapeOf(const std::string& name, size_t rank);
  // Has(), for an optional input.
  bool Takes(const std::string& name);
  // These two move the tensor out of the file.
  HostTensor Tensor(const std::string& name);
  HostTensor Tensor(const std::string& name, const Shape& shape,
                    std::optional<DataType> type = std::nullopt);
  std::vector<int32_t> Indices(const std::string& name, int64_t count = kAny);
  HostTensor IndexMatrix(const std::string& name, int64_t rows);

  // Declares an output with its shape in the file. Empty inputs can ask for a vast one, so this
  // says whether the outputs still keep to kMaxOutputBytes.
  [[nodiscard]] bool AddOutput(const std::string& name, DataType type, const Shape& shape);
  // Likewise, and it is an error if not.
  void RequireOutput(const std::string& name, DataType type, const Shape& shape);
  // Waits for the call, and reads each output from `operand`, or else that of its own name.
  absl::StatusOr<CallResult> Results(const Operands& operands, const KernelPlan& plan,
                                     const std::string& operand = "") const;

  // Queries the call that `args` makes of the operands, adds its workspace, and runs it.
  template <typename ArgsOf, typename Query, typename Enqueue>
  absl::StatusOr<CallResult> Run(Operands& operands, ArgsOf args, Query query,
                                 Enqueue enqueue) const {
    LOCKSTEP_RETURN_IF_ERROR(operands.status());
    LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, query(args()));
    operands.Workspace(plan.workspace_bytes);
    LOCKSTEP_RETURN_IF_ERROR(operands.status());
    LOCKSTEP_RETURN_IF_ERROR(enqueue(args(), nullptr));
    return Results(operands, plan);
  }

 private:
  void NoteInput(const std::string& name);

  CallFile& call_;
  std::vector<std::string> inputs_;
  std::map<std::string, Shape> outputs_;
  double output_bytes_ = 0;
};

// The steps of an index array that the library has yet to validate. Entries that fall, or that lie
// outside 0 to `total`, are clamped.
std::vector<int64_t> StepsOf(const std::vector<int32_t>& indptr, int64_t total);

}  // namespace lockstep::cli
