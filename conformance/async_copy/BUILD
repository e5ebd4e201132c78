load("//tools/build:cc.bzl", "lockstep_cc_library")

lockstep_cc_library(
    name = "cases",
    srcs = ["cases.cc"],
    hdrs = ["cases.h"],
    visibility = ["//conformance:__pkg__"],
    deps = [
        "//common:device",
        "//common:global_view",
        "//common:layout",
        "//common:module",
        "//common:status_macros",
        "//common/testing:copy_shapes",
        "//conformance:case",
        "//conformance:device_buffer",
        "//conformance:tensor",
        "@com_google_absl//absl/strings",
    ],
)
