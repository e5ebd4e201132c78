load("//common/kernel:flags.bzl", "INLINE_WITHOUT_LIMIT", "NO_DUAL_ISSUE", "NO_PAIRING", "PLAIN_UNIFORM_BRANCHES", "PRELOAD_TWO_ARGUMENTS")
load("//tools/build:cc.bzl", "lockstep_cc_library")
load("//tools/build:chip.bzl", "chip_operator", "chip_package")

chip_package(
    name = "gfx1250",
    operators = [
        "async_copy",
        "gdn",
        "gemm",
        "mha",
        "prefill",
        "tile_copy",
    ],
)

chip_operator(
    name = "attention",
    code_objects = [
        "attention_64",
        "attention_128",
        "attention_192",
        "attention_256",
        "attention_merge",
    ],
    copts = INLINE_WITHOUT_LIMIT + NO_DUAL_ISSUE + NO_PAIRING + PLAIN_UNIFORM_BRANCHES,
    interfaces = [
        "mha",
        "prefill",
    ],
    kernel_deps = [
        "//common/kernel:attention",
        "//common/kernel:interleave",
    ],
)

chip_operator(
    name = "gdn",
    copts = PLAIN_UNIFORM_BRANCHES,
    kernel_deps = ["//common/kernel:gdn"],
)

chip_operator(
    name = "gemm",
    code_objects = [
        "gemm",
        "gemm_block_scaled",
        "gemm_narrow",
    ],
    copts = INLINE_WITHOUT_LIMIT + PRELOAD_TWO_ARGUMENTS,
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
    visibility = ["//visibility:public"],
    deps = [
        ":isa",
        "//common:global_view",
    ],
)
