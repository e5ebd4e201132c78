load("//tools/build:cc.bzl", "lockstep_cc_library")

lockstep_cc_library(
    name = "longest",
    srcs = ["cases.cc"],
    hdrs = ["cases.h"],
    copts = ["-O0"],
    visibility = ["//:internal"],
    deps = [
        "//conformance:case",
        "//conformance/attention:procedures",
        "//conformance/gemm:cases",
    ],
)
