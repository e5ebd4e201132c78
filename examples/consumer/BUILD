load("@lockstep//tools/build:defs.bzl", "code_object")
load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

cc_binary(
    name = "gemm",
    srcs = ["main.cc"],
    copts = ["-std=c++20"],
    deps = ["@lockstep//gfx950"],
)

# One operator alone builds in seconds.
cc_binary(
    name = "copy",
    srcs = ["copy_main.cc"],
    copts = ["-std=c++20"],
    deps = ["@lockstep//gfx950:tile_copy"],
)

# A kernel of our own, built on Lockstep's async copy.

cc_library(
    name = "column_sums_args",
    hdrs = ["column_sums.h"],
)

code_object(
    name = "column_sums_code",
    src = "column_sums.hip",
    arch = "gfx950",
    symbol = "example::ColumnSumsCode",
    deps = [
        ":column_sums_args",
        "@lockstep//gfx950:async_copy",
    ],
)

cc_binary(
    name = "column_sums",
    srcs = ["column_sums_main.cc"],
    copts = ["-std=c++20"],
    deps = [
        ":column_sums_args",
        ":column_sums_code",
        "@lockstep//:hip_runtime",
    ],
)
