load("//conformance:operators.bzl", "PROBLEMS")
load("//tools/build:cc.bzl", "lockstep_cc_library")

lockstep_cc_library(
    name = "sharing",
    srcs = [
        "cases.cc",
        "samples.cc",
        "samples.h",
    ],
    hdrs = ["cases.h"],
    copts = ["-O0"],
    visibility = ["//conformance:__subpackages__"],
    deps = PROBLEMS + [
        "//:hip_runtime",
        "//common:data_type",
        "//common:operator",
        "//common/device:layout",
        "//common/runtime:device",
        "//common/runtime:status_macros",
        "//conformance/support:case",
        "//conformance/support:device_buffer",
        "//conformance/support:graph",
        "//conformance/support:operands",
        "//conformance/support:tensor",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)
