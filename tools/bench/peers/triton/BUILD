load("//tools/build:cc.bzl", "lockstep_cc_binary", "lockstep_cc_library", "lockstep_cc_test")

package(default_visibility = ["//tools/bench:users"])

lockstep_cc_library(
    name = "manifest",
    srcs = ["manifest.cc"],
    hdrs = ["manifest.h"],
    deps = [
        "//common/runtime:arch",
        "//common/runtime:status_macros",
        "//tools/base:strict_json",
        "//tools/bench/job:problem",
        "//tools/sim:code_object",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@nlohmann_json//:json",
    ],
)

lockstep_cc_library(
    name = "call",
    srcs = ["call.cc"],
    hdrs = ["call.h"],
    copts = ["-O0"],
    deps = [
        "//common/runtime:arch",
        "//tools/bench/job:problem",
        "@nlohmann_json//:json",
    ],
)

lockstep_cc_binary(
    name = "list_calls",
    srcs = ["list_calls.cc"],
    copts = ["-O0"],
    deps = [
        ":call",
        "//common/runtime:arch",
        "//common/runtime:status_macros",
        "//tools/base:command",
        "//tools/base:files",
        "//tools/base:printable",
        "//tools/bench/calls",
        "//tools/bench/ops:cases",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_library(
    name = "triton",
    srcs = [
        "command.cc",
        "launch.cc",
        "plan.cc",
        "set.cc",
        "trials.cc",
    ],
    hdrs = [
        "command.h",
        "launch.h",
        "plan.h",
        "set.h",
        "trials.h",
    ],
    copts = ["-O0"],
    deps = [
        ":call",
        ":manifest",
        "//common/device:layout",
        "//common/runtime:arch",
        "//common/runtime:device",
        "//common/runtime:status_macros",
        "//conformance/gdn:reference",
        "//conformance/gemm:problem",
        "//conformance/support:devices",
        "//tools/base:command",
        "//tools/base:files",
        "//tools/bench/job",
        "//tools/bench/job:problem",
        "//tools/bench/ops:data",
        "//tools/bench/peers",
        "//tools/bench/timing",
        "//tools/sim:code_object",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_test(
    name = "triton_test",
    srcs = ["triton_test.cc"],
    deps = [
        ":call",
        ":manifest",
        ":triton",
        "@com_google_absl//absl/strings",
    ],
)
