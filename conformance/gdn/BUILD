load("//tools/build:cc.bzl", "lockstep_cc_library", "lockstep_cc_test")

package(default_visibility = ["//conformance:users"])

lockstep_cc_library(
    name = "reference",
    srcs = ["reference.cc"],
    hdrs = ["reference.h"],
    deps = [],
)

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
        ":reference",
        "//:hip_runtime",
        "//common:data_type",
        "//common:gdn",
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
    name = "judge",
    srcs = [
        "judge.cc",
        "model.cc",
        "model.h",
        "reproducible.cc",
        "reproducible.h",
    ],
    hdrs = ["judge.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":problem",
        ":reference",
        "//common:data_type",
        "//common/device:layout",
        "//common/device/reproducible:functions",
        "//common/ops/gdn:config",
        "//common/runtime:status_macros",
        "//conformance/support:device_buffer",
        "//conformance/support:expectation",
        "//conformance/support:reproducible",
        "//conformance/support:tensor",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_library(
    name = "cases",
    srcs = [
        "case_list.h",
        "cases.cc",
        "checked_call.cc",
        "checked_call.h",
        "overwrite_cases.cc",
        "plans.cc",
        "procedures.cc",
        "procedures.h",
        "refusals.cc",
        "serving_cases.cc",
    ],
    hdrs = ["cases.h"],
    copts = ["-O0"],
    visibility = ["//conformance:__subpackages__"],
    deps = [
        ":judge",
        ":problem",
        "//:hip_runtime",
        "//common/ops/gdn:config",
        "//common/ops/gdn:dispatch",
        "//common/runtime:device",
        "//common/runtime:status_macros",
        "//conformance/support:case",
        "//conformance/support:graph",
        "//conformance/support:operands",
        "//conformance/support:reproducible",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_test(
    name = "reference_test",
    srcs = ["reference_test.cc"],
    deps = [
        ":reference",
        "//conformance/support:tensor",
    ],
)
