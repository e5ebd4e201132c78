load("//tools/build:cc.bzl", "lockstep_cc_library")

lockstep_cc_library(
    name = "gfx942",
    visibility = ["//visibility:public"],
    deps = [":gemm"],
)

lockstep_cc_library(
    name = "gemm",
    srcs = ["gemm.cc"],
    hdrs = ["gemm.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":gemm_dispatcher",
        "//common:gemm",
    ],
)

lockstep_cc_library(
    name = "gemm_dispatcher",
    srcs = ["gemm_dispatcher.cc"],
    hdrs = ["gemm_dispatcher.h"],
    visibility = [
        "//conformance:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//common:arch",
        "//common:gemm_dispatch",
    ],
)
