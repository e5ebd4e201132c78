#include <hip/hip_runtime_api.h>

#include <string>

#include "common/data_type.h"
#include "common/device.h"
#include "common/status_macros.h"
#include "conformance/device_buffer.h"
#include "conformance/tensor.h"
#include "lockstep.h"
#include "tools/cli/errors.h"
#include "tools/cli/run_operators.h"

namespace lockstep::cli {
namespace {

using conformance::DeviceBuffer;
using conformance::HostTensor;
using conformance::ShapeText;

absl::StatusOr<DataType> OutputType(const CallFile& call) {
  LOCKSTEP_ASSIGN_OR_RETURN(const auto name, call.Param<std::string>("out_dtype"));
  for (const DataType type : {DataType::kF16, DataType::kBf16, DataType::kF32, DataType::kI32}) {
    if (name == DataTypeName(type)) return type;
  }
  return Invalid("out_dtype is ", Quoted(name), "; expected f16, bf16, f32 or i32");
}

// Everything but the pointers.
absl::StatusOr<GemmArgs> ArgsOf(const CallFile& call, const HostTensor& a, const HostTensor& b) {
  if (a.type() != b.type()) {
    return Invalid("a is ", DataTypeName(a.type()), " but b is ", DataTypeName(b.type()));
  }
  GemmArgs args = {.input_type = a.type(), .lda = a.shape()[1], .ldb = b.shape()[1]};
  LOCKSTEP_ASSIGN_OR_RETURN(args.trans_a, call.Param<bool>("trans_a"));
  LOCKSTEP_ASSIGN_OR_RETURN(args.trans_b, call.Param<bool>("trans_b"));
  LOCKSTEP_ASSIGN_OR_RETURN(args.output_type, OutputType(call));
  args.m = a.shape()[args.trans_a ? 1 : 0];
  args.k = a.shape()[args.trans_a ? 0 : 1];
  args.n = args.ldc = b.shape()[args.trans_b ? 0 : 1];
  if (const int64_t k = b.shape()[args.trans_b ? 1 : 0]; k != args.k) {
    return Invalid("with these transposes, a ", ShapeText(a.shape()), " has K = ", args.k,
                   " but b ", ShapeText(b.shape()), " has K = ", k);
  }
  // Small operands can ask for a vast result.
  constexpr int64_t kMaxOutputBytes = kMaxSafetensorsBytes - kMaxHeaderBytes;
  if (args.n > 0 && args.m > kMaxOutputBytes / SizeOf(args.output_type) / args.n) {
    return Invalid("c ", ShapeText({args.m, args.n}), " would pass the limit of ", kMaxOutputBytes,
                   " bytes");
  }
  return args;
}

}  // namespace

absl::StatusOr<CallResult> RunGemm(const CallFile& call, Numerics numerics) {
  LOCKSTEP_RETURN_IF_ERROR(call.AcceptOnly({"a", "b"}, {"trans_a", "trans_b", "out_dtype"}));
  LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor* a, call.Input("a", 2));
  LOCKSTEP_ASSIGN_OR_RETURN(const HostTensor* b, call.Input("b", 2));
  LOCKSTEP_ASSIGN_OR_RETURN(GemmArgs args, ArgsOf(call, *a, *b));
  args.numerics = numerics;
  CallResult result;
  LOCKSTEP_ASSIGN_OR_RETURN(result.plan, QueryGemm(args));

  HostTensor& c = result.outputs["c"] = HostTensor(args.output_type, {args.m, args.n});
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceBuffer device_a, DeviceBuffer::CopyOf(a->bytes()));
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceBuffer device_b, DeviceBuffer::CopyOf(b->bytes()));
  LOCKSTEP_ASSIGN_OR_RETURN(const DeviceBuffer device_c,
                            DeviceBuffer::Poisoned(std::ssize(c.bytes())));
  args.a = device_a.data();
  args.b = device_b.data();
  args.c = device_c.data();
  LOCKSTEP_RETURN_IF_ERROR(Gemm(args, nullptr));
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipDeviceSynchronize(), "running the kernel"));
  LOCKSTEP_RETURN_IF_ERROR(device_c.Read(c.bytes()));
  return result;
}

}  // namespace lockstep::cli
