load("//tools/build:cc.bzl", "lockstep_cc_library", "lockstep_cc_test")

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
    name = "triton",
    srcs = [
        "command.cc",
        "gdn.cc",
        "launch.cc",
        "set.cc",
        "trials.cc",
    ],
    hdrs = [
        "command.h",
        "gdn.h",
        "launch.h",
        "set.h",
        "trials.h",
    ],
    copts = ["-O0"],
    deps = [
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
        ":manifest",
        ":triton",
        "@com_google_absl//absl/strings",
    ],
)
