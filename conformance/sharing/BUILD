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
    visibility = ["//:internal"],
    deps = [
        "//:hip_runtime",
        "//common:data_type",
        "//common:device",
        "//common:layout",
        "//common:operator",
        "//common:status_macros",
        "//conformance:case",
        "//conformance:device_buffer",
        "//conformance:expectation",
        "//conformance:graph",
        "//conformance:random",
        "//conformance:tensor",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)
