load("//tools/build:cc.bzl", "lockstep_cc_library")

package(default_visibility = ["//tools/bench:users"])

lockstep_cc_library(
    name = "peers",
    srcs = [
        "conditions.cc",
        "prebuilt_kernel.cc",
        "trial_report.cc",
    ],
    hdrs = [
        "conditions.h",
        "prebuilt_kernel.h",
        "trial_report.h",
    ],
    copts = ["-O0"],
    deps = [
        "//:hip_runtime",
        "//common/runtime:device",
        "//common/runtime:status_macros",
        "//tools/bench/job",
        "//tools/bench/job:platform",
        "//tools/bench/job:problem",
        "//tools/sim:code_object",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_library(
    name = "sources",
    srcs = ["sources.cc"],
    hdrs = ["sources.h"],
    copts = ["-O0"],
    deps = [
        "//common/runtime:device",
        "//common/runtime:status_macros",
        "//tools/base:command",
        "//tools/bench/job",
        "//tools/bench/peers/aiter",
        "//tools/bench/peers/prebuilt",
        "//tools/bench/peers/triton",
        "//tools/bench/timing",
        "@com_google_absl//absl/status:statusor",
    ],
)
