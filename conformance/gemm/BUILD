load("//tools/build:cc.bzl", "lockstep_cc_library")

package(default_visibility = ["//conformance:users"])

lockstep_cc_library(
    name = "problem",
    srcs = [
        "operands.cc",
        "problem.cc",
    ],
    hdrs = [
        "operands.h",
        "problem.h",
    ],
    deps = [
        "//common:data_type",
        "//common:gemm",
        "//common/device:layout",
        "//conformance/support:device_buffer",
        "//conformance/support:expectation",
        "//conformance/support:operands",
        "//conformance/support:tensor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "reference",
    srcs = [
        "reference.cc",
        "reproducible.cc",
    ],
    hdrs = [
        "reference.h",
        "reproducible.h",
    ],
    deps = [
        ":problem",
        "//common:data_type",
        "//common/device:layout",
        "//common/runtime:status_macros",
        "//conformance/support:expectation",
        "//conformance/support:reproducible",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

lockstep_cc_library(
    name = "cases",
    srcs = [
        "case_list.h",
        "cases.cc",
        "checked_call.cc",
        "checked_call.h",
        "option_cases.cc",
        "procedures.cc",
        "procedures.h",
        "reproducible_cases.cc",
        "serving_cases.cc",
        "steps.cc",
        "steps.h",
    ],
    hdrs = ["cases.h"],
    copts = ["-O0"],
    visibility = ["//conformance:__subpackages__"],
    deps = [
        ":problem",
        ":reference",
        "//:hip_runtime",
        "//common:gemm",
        "//common/ops/gemm:dispatch",
        "//common/runtime:device",
        "//common/runtime:status_macros",
        "//conformance/activations:smollm2",
        "//conformance/support:case",
        "//conformance/support:device_buffer",
        "//conformance/support:graph",
        "//conformance/support:operands",
        "//conformance/support:reproducible",
        "//conformance/support:safetensors",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)
