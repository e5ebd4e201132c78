load("//tools/build:cc.bzl", "lockstep_cc_library")

package(default_visibility = ["//tools/bench:users"])

exports_files(["serving.json"])

lockstep_cc_library(
    name = "attention_params",
    hdrs = ["attention_params.h"],
    deps = [
        "//common:attention",
        "//common:data_type",
        "//conformance/attention:problem",
        "//tools/base:params",
    ],
)

lockstep_cc_library(
    name = "calls",
    srcs = ["call_list.cc"],
    hdrs = ["call_list.h"],
    copts = ["-O0"],
    deps = [
        ":attention_params",
        "//common/runtime:arch",
        "//common/runtime:status_macros",
        "//conformance/support:tensor",
        "//tools/base:errors",
        "//tools/base:params",
        "//tools/base:strict_json",
        "//tools/bench/job",
        "//tools/bench/job:problem",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@nlohmann_json//:json",
    ],
)
