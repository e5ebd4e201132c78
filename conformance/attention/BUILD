load("//tools/build:cc.bzl", "lockstep_cc_library")

package(default_visibility = ["//:internal"])

lockstep_cc_library(
    name = "pairwise",
    srcs = ["pairwise.cc"],
    hdrs = ["pairwise.h"],
)

lockstep_cc_library(
    name = "reference",
    srcs = [
        "problem.cc",
        "reference.cc",
        "reproducible.cc",
    ],
    hdrs = [
        "problem.h",
        "reference.h",
        "reproducible.h",
    ],
    deps = [
        "//common:attention",
        "//common:data_type",
        "//common:layout",
        "//common/reproducible:functions",
        "//conformance:attention_reference",
        "//conformance:expectation",
        "//conformance:random",
        "//conformance:reproducible",
        "//conformance:tensor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "procedures",
    srcs = [
        "device_attention.cc",
        "device_heads.cc",
        "procedures.cc",
    ],
    hdrs = [
        "device_attention.h",
        "device_heads.h",
        "procedures.h",
    ],
    deps = [
        ":reference",
        "//:hip_runtime",
        "//common:attention",
        "//common:attention_dispatch",
        "//common:data_type",
        "//common:device",
        "//common:layout",
        "//common:status_macros",
        "//conformance:case",
        "//conformance:device_buffer",
        "//conformance:device_tensor",
        "//conformance:graph",
        "//conformance:tensor",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_library(
    name = "cases",
    srcs = [
        "case_list.h",
        "cases.cc",
        "extreme_cases.cc",
        "extreme_cases.h",
        "merge_cases.cc",
        "merge_cases.h",
        "numerics_cases.cc",
        "numerics_cases.h",
        "random_problem.cc",
        "random_problem.h",
        "refusals.cc",
        "refusals.h",
        "upstream_cases.cc",
        "upstream_cases.h",
    ],
    hdrs = ["cases.h"],
    # Lists of cases take longer to optimise than to run.
    copts = ["-O0"],
    deps = [
        ":pairwise",
        ":procedures",
        ":reference",
        "//:hip_runtime",
        "//common:device",
        "//common:status_macros",
        "//common/reproducible:config",
        "//conformance:case",
        "//conformance:device_tensor",
        "//conformance:graph",
        "//conformance:random",
        "//conformance:reproducible",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ],
)
