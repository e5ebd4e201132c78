load("//tools/build:cc.bzl", "lockstep_cc_library", "lockstep_cc_test")

package(default_visibility = ["//:all_packages"])

lockstep_cc_library(
    name = "functions",
    hdrs = ["functions.h"],
)

lockstep_cc_library(
    name = "config",
    hdrs = ["config.h"],
)

lockstep_cc_library(
    name = "kernel",
    hdrs = [
        "elements.h",
    ],
    deps = [
        ":config",
        ":functions",
        "//common:data_type",
        "//common/device:builtins",
        "//common/device:number_formats",
    ],
)

lockstep_cc_test(
    name = "functions_test",
    srcs = ["functions_test.cc"],
    copts = ["-O1"],
    deps = [":functions"],
)
