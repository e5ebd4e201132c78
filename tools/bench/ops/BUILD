load("//conformance:operators.bzl", "PROBLEMS", "REFERENCES")
load("//tools/build:cc.bzl", "lockstep_cc_library", "lockstep_cc_test")

package(default_visibility = ["//tools/bench:users"])

lockstep_cc_library(
    name = "data",
    srcs = glob(["*/data.cc"]),
    hdrs = glob(["*/data.h"]),
    deps = PROBLEMS + REFERENCES + [
        "//common/device:layout",
        "//common/runtime:status_macros",
        "//conformance/support:operands",
        "//conformance/support:tensor",
        "//tools/bench/job",
        "//tools/bench/job:problem",
        "@com_google_absl//absl/status:statusor",
    ],
)

lockstep_cc_library(
    name = "cases",
    srcs = glob(["*/cases.cc"]) + ["operators.cc"],
    hdrs = ["operators.h"],
    copts = ["-O0"],
    deps = PROBLEMS + [
        ":data",
        "//:hip_runtime",
        "//common:operator",
        "//common/ops/attention:dispatch",
        "//common/ops/gdn:config",
        "//common/ops/gdn:dispatch",
        "//common/ops/gemm:dispatch",
        "//common/runtime:arch",
        "//common/runtime:device",
        "//common/runtime:status_macros",
        "//conformance:all_chips",
        "//conformance/support:case",
        "//tools/bench/job",
        "//tools/bench/job:problem",
        "//tools/sim:code_object",
        "@com_google_absl//absl/status:statusor",
    ],
)

lockstep_cc_test(
    name = "check_test",
    size = "medium",
    srcs = ["check_test.cc"],
    deps = [
        ":cases",
        ":data",
        "//:hip_runtime",
        "//conformance/gemm:problem",
        "//conformance/support:devices",
        "//conformance/support:tensor",
        "//tools/bench/job",
        "//tools/sim:code_object",
    ],
)
