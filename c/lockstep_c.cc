#include "c/lockstep_c.h"

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <exception>
#include <new>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/arguments.h"
#include "c/hip_runtime.h"
#include "c/reader.h"
#include "common/runtime/device.h"
#include "common/runtime/entry_points.h"
#include "common/runtime/status_macros.h"
#include "lockstep.h"

namespace lockstep::c {
namespace {

// An array, so that reporting a lack of memory needs none.
thread_local char last_error[1024];

template <size_t kSize>
void CopyText(std::string_view text, char (&destination)[kSize]) {
  destination[text.copy(destination, kSize - 1)] = '\0';
}

lockstep_status CodeOf(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kOk:
      return LOCKSTEP_OK;
    case absl::StatusCode::kInvalidArgument:
      return LOCKSTEP_INVALID_ARGUMENT;
    case absl::StatusCode::kUnimplemented:
      return LOCKSTEP_UNSUPPORTED;
    case absl::StatusCode::kFailedPrecondition:
      return LOCKSTEP_NO_DEVICE;
    case absl::StatusCode::kResourceExhausted:
      return LOCKSTEP_OUT_OF_MEMORY;
    default:
      return LOCKSTEP_RUNTIME_ERROR;
  }
}

// No exception may reach a C caller.
template <typename Body>
lockstep_status Report(Body body) {
  try {
    const absl::Status status = body();
    CopyText({status.message().data(), status.message().size()}, last_error);
    return CodeOf(status);
  } catch (const std::bad_alloc&) {
    CopyText("the host is out of memory", last_error);
    return LOCKSTEP_OUT_OF_MEMORY;
  } catch (const std::exception& error) {
    CopyText(error.what(), last_error);
    return LOCKSTEP_RUNTIME_ERROR;
  }
}

// Fills the caller's struct of `size` bytes, in which fields that we do not know become zero.
template <typename Struct>
void Answer(Struct answer, Struct* destination, size_t size) {
  answer.struct_size = size;
  std::memset(destination, 0, size);
  std::memcpy(destination, &answer, std::min(size, sizeof(answer)));
}

template <typename Args, typename Given>
lockstep_status Call(absl::Status (*function)(const Args&, hipStream_t), const Given* given,
                     void* stream) {
  return Report([&] {
    Reader read;
    const Args args = Convert(read, given);
    LOCKSTEP_RETURN_IF_ERROR(read.status());
    LOCKSTEP_RETURN_IF_ERROR(FindHipRuntime());
    return function(args, static_cast<hipStream_t>(stream));
  });
}

template <typename Args, typename Given>
lockstep_status Query(absl::StatusOr<KernelPlan> (*query)(const Args&), const Given* given,
                      lockstep_plan* destination) {
  return Report([&]() -> absl::Status {
    Reader read;
    const Args args = Convert(read, given);
    const size_t size = read.SizeTag("plan", destination, /*first_size=*/144);
    LOCKSTEP_RETURN_IF_ERROR(read.status());
    LOCKSTEP_RETURN_IF_ERROR(FindHipRuntime());
    LOCKSTEP_ASSIGN_OR_RETURN(const KernelPlan plan, query(args));
    lockstep_plan answer = {.workspace_bytes = plan.workspace_bytes};
    CopyText(plan.kernel, answer.kernel);
    Answer(answer, destination, size);
    return absl::OkStatus();
  });
}

absl::Status QueryDevice(lockstep_device* destination) {
  Reader read;
  const size_t size = read.SizeTag("device", destination, /*first_size=*/48);
  LOCKSTEP_RETURN_IF_ERROR(read.status());
  LOCKSTEP_RETURN_IF_ERROR(FindHipRuntime());
  // An empty copy fails only for want of a device, and in the words of every other call.
  LOCKSTEP_RETURN_IF_ERROR(QueryTileCopy({}).status());
  int ordinal = 0;
  LOCKSTEP_RETURN_IF_ERROR(HipStatus(hipGetDevice(&ordinal), "finding the current device"));
  LOCKSTEP_ASSIGN_OR_RETURN(const Device* device, DescribeDevice(ordinal));
  lockstep_device answer = {.ordinal = ordinal};
  CopyText(device->target, answer.arch);
  Answer(answer, destination, size);
  return absl::OkStatus();
}

}  // namespace
}  // namespace lockstep::c

using lockstep::c::Call;
using lockstep::c::Query;

int64_t lockstep_version() { return LOCKSTEP_VERSION; }

const char* lockstep_status_name(lockstep_status status) {
  constexpr std::array kNames = {
      "LOCKSTEP_OK",        "LOCKSTEP_INVALID_ARGUMENT", "LOCKSTEP_UNSUPPORTED",
      "LOCKSTEP_NO_DEVICE", "LOCKSTEP_OUT_OF_MEMORY",    "LOCKSTEP_RUNTIME_ERROR"};
  return status >= 0 && status < std::ssize(kNames) ? kNames.at(status) : "unknown status";
}

const char* lockstep_last_error() { return lockstep::c::last_error; }

lockstep_status lockstep_query_device(lockstep_device* device) {
  return lockstep::c::Report([&] { return lockstep::c::QueryDevice(device); });
}

#define LOCKSTEP_ENQUEUE(Name, name)                                                  \
  lockstep_status lockstep_##name(const lockstep_##name##_args* args, void* stream) { \
    return Call(lockstep::Name, args, stream);                                        \
  }
#define LOCKSTEP_QUERY(Name, name)                                                                 \
  lockstep_status lockstep_query_##name(const lockstep_##name##_args* args, lockstep_plan* plan) { \
    return Query(lockstep::Query##Name, args, plan);                                               \
  }
#define LOCKSTEP_CHECK(Name, name)                                                       \
  lockstep_status lockstep_validate_##name##_indices(const lockstep_##name##_args* args, \
                                                     void* stream) {                     \
    return Call(lockstep::Validate##Name##Indices, args, stream);                        \
  }
LOCKSTEP_ALL_ENTRY_POINTS(LOCKSTEP_ENQUEUE, LOCKSTEP_QUERY, LOCKSTEP_CHECK)
