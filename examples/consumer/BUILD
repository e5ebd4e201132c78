load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "gemm",
    srcs = ["main.cc"],
    copts = ["-std=c++20"],
    deps = ["@lockstep//gfx950"],
)
