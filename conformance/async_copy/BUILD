load("//tools/build:cc.bzl", "lockstep_cc_library")

package(default_visibility = ["//conformance:users"])

lockstep_cc_library(
    name = "problem",
    srcs = ["problem.cc"],
    hdrs = ["problem.h"],
    copts = ["-O0"],
    deps = [
        "//common:tile_copy",
        "//conformance/support:operands",
        "//conformance/support:tensor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "cases",
    srcs = [
        "cases.cc",
        "tile_copy_cases.cc",
    ],
    hdrs = ["cases.h"],
    copts = ["-O0"],
    visibility = ["//conformance:__subpackages__"],
    deps = [
        ":problem",
        "//:hip_runtime",
        "//common/device:global_view",
        "//common/device:layout",
        "//common/ops/tile_copy:config",
        "//common/runtime:device",
        "//common/runtime:module",
        "//common/runtime:status_macros",
        "//conformance/machine_code:copy_shapes",
        "//conformance/support:case",
        "//conformance/support:device_buffer",
        "//conformance/support:graph",
        "//conformance/support:operands",
        "//conformance/support:tensor",
        "@com_google_absl//absl/strings",
    ],
)
