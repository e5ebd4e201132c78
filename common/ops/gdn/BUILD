load("//tools/build:cc.bzl", "lockstep_cc_library", "lockstep_cc_test")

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
        "plan.cc",
        "validate_indices.cc",
        "validation.cc",
    ],
    hdrs = [
        "dispatch.h",
        "plan.h",
        "validation.h",
    ],
    deps = [
        ":config",
        "//:hip_runtime",
        "//common:attention",
        "//common:data_type",
        "//common:gdn",
        "//common:operator",
        "//common/device:divisor",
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
        "gates.h",
        "reproducible_config.h",
        "table.h",
    ],
    deps = [
        "//common:data_type",
        "//common/device:divisor",
        "//common/device:layout",
        "//common/device/reproducible:config",
        "//common/device/reproducible:functions",
    ],
)

lockstep_cc_library(
    name = "kernel",
    hdrs = glob(["kernel/*.h"]),
    deps = [
        ":config",
        "//common:data_type",
        "//common/device:buffer",
        "//common/device:builtins",
        "//common/device:global_view",
        "//common/device:interleave",
        "//common/device:lanes",
        "//common/device:layout",
        "//common/device:number_formats",
        "//common/device:tile_order",
        "//common/device/reproducible:kernel",
    ],
)

lockstep_cc_test(
    name = "gates_test",
    srcs = ["gates_test.cc"],
    deps = [":config"],
)
