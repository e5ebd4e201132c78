load("//tools/build:cc.bzl", "lockstep_cc_library")

package(default_visibility = ["//:all_packages"])

# Each chip compiles these.
exports_files(
    ["entry_points.cc"],
    visibility = ["//:all_packages"],
)

lockstep_cc_library(
    name = "dispatch",
    srcs = ["dispatch.cc"],
    hdrs = ["dispatch.h"],
    deps = [
        ":config",
        "//:hip_runtime",
        "//common:operator",
        "//common:tile_copy",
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
    hdrs = ["config.h"],
)

lockstep_cc_library(
    name = "kernel",
    hdrs = ["kernel.h"],
    deps = [
        ":config",
        "//common/device:builtins",
        "//common/device:global_view",
        "//common/device:layout",
    ],
)
