load("//tools/build:cc.bzl", "lockstep_cc_library")

lockstep_cc_library(
    name = "cases",
    srcs = [
        "cases.cc",
        "tile_copy_cases.cc",
        "tile_copy_cases.h",
    ],
    hdrs = ["cases.h"],
    visibility = ["//conformance:__pkg__"],
    deps = [
        "//:hip_runtime",
        "//common:device",
        "//common:global_view",
        "//common:layout",
        "//common:module",
        "//common:status_macros",
        "//common:tile_copy_config",
        "//common/testing:copy_shapes",
        "//conformance:case",
        "//conformance:device_buffer",
        "//conformance:device_tensor",
        "//conformance:graph",
        "//conformance:tensor",
        "@com_google_absl//absl/strings",
    ],
)
