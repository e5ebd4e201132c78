"""Reproducible mode: kernels that every chip compiles from the same source."""

load("//tools/build:cc.bzl", "lockstep_cc_library", "lockstep_cc_test")

package(default_visibility = ["//:internal"])

exports_files(
    glob(["*.hip"]),
    visibility = ["//:internal"],
)

lockstep_cc_library(
    name = "functions",
    hdrs = ["functions.h"],
)

lockstep_cc_library(
    name = "config",
    hdrs = ["config.h"],
    deps = [
        "//common:attention_config",
        "//common:data_type",
        "//common:gdn_config",
        "//common:gemm_config",
    ],
)

lockstep_cc_library(
    name = "kernel",
    hdrs = [
        "elements.h",
        "square.h",
    ],
    deps = [
        ":config",
        ":functions",
        "//common:data_type",
        "//common:number_formats",
        "//common/kernel:builtins",
    ],
)

lockstep_cc_test(
    name = "functions_test",
    srcs = ["functions_test.cc"],
    copts = ["-O1"],
    deps = [":functions"],
)
