load("//tools/build:cc.bzl", "lockstep_cc_library")

package(default_visibility = ["//:internal"])

lockstep_cc_library(
    name = "reference",
    srcs = ["reference.cc"],
    hdrs = ["reference.h"],
    deps = [
        "//common:data_type",
        "//common:gemm",
        "//common:status_macros",
        "//conformance:expectation",
        "//conformance:reproducible",
        "//conformance:tensor",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

lockstep_cc_library(
    name = "cases",
    srcs = [
        "cases.cc",
        "numerics_cases.cc",
        "option_cases.cc",
        "problem.cc",
        "procedures.cc",
        "storage.cc",
    ],
    hdrs = [
        "case_makers.h",
        "cases.h",
        "kinds.h",
        "numerics_cases.h",
        "option_cases.h",
        "problem.h",
        "procedures.h",
        "storage.h",
    ],
    deps = [
        ":reference",
        "//:hip_runtime",
        "//common:data_type",
        "//common:device",
        "//common:gemm",
        "//common:gemm_dispatch",
        "//common:status_macros",
        "//conformance:case",
        "//conformance:device_buffer",
        "//conformance:device_tensor",
        "//conformance:expectation",
        "//conformance:graph",
        "//conformance:reproducible",
        "//conformance:tensor",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)
