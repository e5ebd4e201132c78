load("//tools/build:cc.bzl", "lockstep_cc_library")

package(default_visibility = ["//:internal"])

lockstep_cc_library(
    name = "reference",
    srcs = ["reference.cc"],
    hdrs = ["reference.h"],
    deps = [
        "//common:data_type",
        "//conformance:expectation",
        "//conformance:tensor",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

lockstep_cc_library(
    name = "cases",
    srcs = [
        "cases.cc",
        "problem.cc",
        "procedures.cc",
    ],
    hdrs = [
        "cases.h",
        "problem.h",
        "procedures.h",
    ],
    deps = [
        ":reference",
        "//:hip_runtime",
        "//common:data_type",
        "//common:device",
        "//common:gemm",
        "//common:status_macros",
        "//conformance:case",
        "//conformance:device_buffer",
        "//conformance:device_tensor",
        "//conformance:expectation",
        "//conformance:graph",
        "//conformance:tensor",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)
