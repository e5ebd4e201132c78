load("//tools/build:cc.bzl", "lockstep_cc_library", "lockstep_cc_test")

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
        "//:hip_runtime",
        "//common:attention",
        "//common:data_type",
        "//common:operator",
        "//common/device:layout",
        "//conformance/support:case",
        "//conformance/support:operands",
        "//conformance/support:tensor",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "reference",
    srcs = [
        "expected.cc",
        "reference.cc",
        "reproducible.cc",
        "reproducible_row.cc",
        "reproducible_row.h",
    ],
    hdrs = [
        "expected.h",
        "reference.h",
        "reproducible.h",
    ],
    deps = [
        ":problem",
        "//common:attention",
        "//common:data_type",
        "//common/device/reproducible:functions",
        "//common/ops/attention:reproducible_config",
        "//conformance/support:expectation",
        "//conformance/support:reproducible",
        "//conformance/support:tensor",
    ],
)

lockstep_cc_library(
    name = "slots",
    srcs = ["slots.cc"],
    hdrs = ["slots.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":problem",
        "//common/runtime:status_macros",
        "//conformance/support:device_buffer",
        "//conformance/support:operands",
        "//conformance/support:tensor",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "pairwise",
    srcs = ["pairwise.cc"],
    hdrs = ["pairwise.h"],
    visibility = ["//visibility:private"],
    deps = [],
)

lockstep_cc_library(
    name = "cases",
    srcs = [
        "case_list.h",
        "cases.cc",
        "checked_call.cc",
        "checked_call.h",
        "extreme_cases.cc",
        "merge_cases.cc",
        "mla_cases.cc",
        "numerics_cases.cc",
        "option_cases.cc",
        "procedures.cc",
        "random_cases.cc",
        "refusal_cases.cc",
        "reproducible_cases.cc",
        "serving_cases.cc",
        "upstream_cases.cc",
    ],
    hdrs = [
        "cases.h",
        "procedures.h",
    ],
    copts = ["-O0"],
    visibility = ["//conformance:__subpackages__"],
    deps = [
        ":pairwise",
        ":problem",
        ":reference",
        ":slots",
        "//:hip_runtime",
        "//common/ops/attention:config",
        "//common/ops/attention:dispatch",
        "//common/ops/attention:reproducible_config",
        "//common/runtime:device",
        "//common/runtime:status_macros",
        "//conformance/support:case",
        "//conformance/support:graph",
        "//conformance/support:operands",
        "//conformance/support:reproducible",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_test(
    name = "reference_test",
    srcs = ["reference_test.cc"],
    deps = [
        ":pairwise",
        ":reference",
    ],
)
