load("//tools/build:cc.bzl", "lockstep_cc_library", "lockstep_cc_test")

package(default_visibility = ["//tools/cli:__pkg__"])

package_group(
    name = "users",
    packages = [
        "//tools/bench/...",
        "//tools/cli",
        "//tools/coverage",
        "//tools/fuzz",
    ],
)

lockstep_cc_library(
    name = "command",
    srcs = [
        "command.cc",
        "report.cc",
        "report.h",
        "task.cc",
        "task.h",
    ],
    hdrs = ["command.h"],
    copts = ["-O0"],
    deps = [
        "//common/runtime:arch",
        "//common/runtime:status_macros",
        "//conformance/support:devices",
        "//tools/base:command",
        "//tools/base:files",
        "//tools/base:printable",
        "//tools/bench/calls",
        "//tools/bench/ops:cases",
        "//tools/bench/peers:sources",
        "//tools/bench/timing",
        "//tools/bench/timing:json_values",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_test(
    name = "bench_test",
    size = "medium",
    srcs = ["commands_test.cc"],
    deps = [
        ":command",
        "//common/runtime:device",
        "//tools/base:command",
        "//tools/bench/calibrate",
        "//tools/bench/peers/aiter",
        "//tools/bench/timing",
        "//tools/bench/timing:json_values",
    ],
)
