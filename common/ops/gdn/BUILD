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
        "dispatch.cc",
        "validation.cc",
    ],
    hdrs = [
        "dispatch.h",
        "validation.h",
    ],
    deps = [
        ":config",
        "//:hip_runtime",
        "//common:attention",
        "//common:data_type",
        "//common:gdn",
        "//common:operator",
        "//common/device:layout",
        "//common/device/reproducible:config",
        "//common/runtime:arch",
        "//common/runtime:device",
        "//common/runtime:index_array",
        "//common/runtime:module",
        "//common/runtime:overlap",
        "//common/runtime:real_parameter",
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
        "reproducible_config.h",
        "table.h",
    ],
    deps = [
        "//common/device:layout",
        "//common/device/reproducible:config",
    ],
)

lockstep_cc_library(
    name = "kernel",
    hdrs = [
        "kernel/careful.h",
        "kernel/chunk.h",
        "kernel/extension.h",
        "kernel/factors.h",
        "kernel/memory.h",
        "kernel/mfma.h",
        "kernel/state.h",
    ],
    deps = [
        ":config",
        "//common/device:buffer",
        "//common/device:builtins",
        "//common/device:global_view",
        "//common/device:layout",
        "//common/device:tile_order",
    ],
)
