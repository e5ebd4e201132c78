load("//tools/build:cc.bzl", "lockstep_cc_library")

package(default_visibility = ["//:all_packages"])

# Each chip compiles these.
exports_files(
    ["entry_points.cc"] + glob(["*.hip"]),
    visibility = ["//:all_packages"],
)

lockstep_cc_library(
    name = "dispatch",
    srcs = [
        "call.cc",
        "choices.cc",
        "dispatch.cc",
        "estimate.cc",
        "estimate.h",
        "indices.cc",
        "plan.cc",
        "validate.cc",
    ],
    hdrs = [
        "call.h",
        "choices.h",
        "dispatch.h",
        "plan.h",
        "validate.h",
    ],
    deps = [
        ":config",
        "//:hip_runtime",
        "//common:data_type",
        "//common:gemm",
        "//common/device:layout",
        "//common/runtime:arch",
        "//common/runtime:device",
        "//common/runtime:index_array",
        "//common/runtime:module",
        "//common/runtime:overlap",
        "//common/runtime:status_macros",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "config",
    hdrs = [
        "config.h",
        "params.h",
        "reproducible_config.h",
        "table.h",
    ],
    deps = [
        "//common:data_type",
        "//common/device:layout",
        "//common/device/reproducible:config",
    ],
)

lockstep_cc_library(
    name = "kernel",
    hdrs = [
        "kernel/careful.h",
        "kernel/epilogue.h",
        "kernel/gather.h",
        "kernel/general.h",
        "kernel/groups.h",
        "kernel/mma.h",
        "kernel/operand.h",
        "kernel/output.h",
        "kernel/scales.h",
        "kernel/stream.h",
        "kernel/stream_epilogue.h",
        "kernel/stream_mma.h",
        "kernel/stream_operand.h",
        "kernel/stream_work.h",
        "kernel/tile.h",
        "kernel/work.h",
    ],
    deps = [
        ":config",
        "//common:data_type",
        "//common/device:buffer",
        "//common/device:builtins",
        "//common/device:fp8",
        "//common/device:global_view",
        "//common/device:lanes",
        "//common/device:layout",
        "//common/device:number_formats",
        "//common/device:tile_order",
        "//common/device/reproducible:kernel",
    ],
)
