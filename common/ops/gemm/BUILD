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
        "dispatch.cc",
    ],
    hdrs = [
        "call.h",
        "dispatch.h",
    ],
    deps = [
        ":config",
        "//:hip_runtime",
        "//common:data_type",
        "//common:gemm",
        "//common/device:layout",
        "//common/runtime:arch",
        "//common/runtime:device",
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
        "kernel/general.h",
        "kernel/mma.h",
        "kernel/operand.h",
        "kernel/output.h",
        "kernel/scales.h",
        "kernel/tile.h",
        "kernel/work.h",
    ],
    deps = [
        ":config",
        "//common:data_type",
        "//common/device:builtins",
        "//common/device:global_view",
        "//common/device:layout",
        "//common/device:number_formats",
        "//common/device:tile_order",
        "//common/device/reproducible:kernel",
    ],
)
