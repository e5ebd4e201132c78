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
        "reproducible/plan.cc",
        "validate.cc",
    ],
    hdrs = [
        "call.h",
        "choices.h",
        "dispatch.h",
        "plan.h",
        "reproducible/plan.h",
        "validate.h",
    ],
    deps = [
        ":config",
        ":reproducible_config",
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
        "table.h",
    ],
    deps = [
        "//common:data_type",
        "//common/device:layout",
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

lockstep_cc_library(
    name = "reproducible_config",
    hdrs = ["reproducible/config.h"],
    deps = [
        ":config",
        "//common/device:layout",
    ],
)

# reproducible/chip.h names the headers that a chip adds.
lockstep_cc_library(
    name = "reproducible_kernel",
    hdrs = [
        "reproducible/chip.h",
        "reproducible/digits.h",
        "reproducible/direct.h",
        "reproducible/exact.h",
        "reproducible/fetch.h",
        "reproducible/results.h",
        "reproducible/slice.h",
        "reproducible/staging.h",
        "reproducible/stream.h",
        "reproducible/tiled.h",
        "reproducible/wide_tile.h",
    ],
    deps = [
        ":kernel",
        ":reproducible_config",
        "//common/runtime:per_chip",
    ],
)
