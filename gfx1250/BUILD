load("//tools/build:cc.bzl", "lockstep_cc_library")
load("//tools/build:chip.bzl", "chip_operator", "chip_package")

chip_package(
    name = "gfx1250",
    operators = [
        "gemm",
    ],
)

chip_operator(
    name = "gemm",
    kernel_deps = [
        "//common/kernel:gemm",
        "//common/kernel:interleave",
    ],
)

lockstep_cc_library(
    name = "isa",
    hdrs = [
        "isa.h",
        "lanes.h",
    ],
    deps = [
        ":chip",
        "//common:data_type",
        "//common/kernel:builtins",
    ],
)

lockstep_cc_library(
    name = "async_copy",
    hdrs = ["async_copy.h"],
    deps = [
        ":isa",
        "//common:global_view",
    ],
)
