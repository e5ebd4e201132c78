load("//tools/build:cc.bzl", "lockstep_cc_library", "lockstep_cc_test")

package(default_visibility = ["//tools/bench:users"])

lockstep_cc_library(
    name = "measured_times",
    srcs = [
        "csv.cc",
        "measured_times.cc",
        "table_numbers.cc",
        "table_numbers.h",
    ],
    hdrs = [
        "csv.h",
        "measured_times.h",
    ],
    deps = [
        "//common/runtime:status_macros",
        "//tools/base:errors",
        "//tools/bench/job:problem",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "calibrate",
    srcs = [
        "calibration.cc",
        "command.cc",
        "fit.cc",
        "plot.cc",
    ],
    hdrs = [
        "calibration.h",
        "command.h",
        "fit.h",
        "plot.h",
    ],
    copts = ["-O0"],
    deps = [
        ":measured_times",
        "//common/runtime:status_macros",
        "//tools/base:command",
        "//tools/base:files",
        "//tools/base:printable",
        "//tools/bench/job:platform",
        "//tools/bench/peers/aiter",
        "//tools/bench/peers/prebuilt",
        "//tools/bench/timing",
        "//tools/bench/timing:json_values",
        "//tools/sim:code_object",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_test(
    name = "calibrate_test",
    srcs = ["calibrate_test.cc"],
    deps = [
        ":calibrate",
        ":measured_times",
        "@com_google_absl//absl/strings",
    ],
)
