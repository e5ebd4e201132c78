load("//common/kernel:flags.bzl", "INLINE_WITHOUT_LIMIT", "NO_PAIRING", "PLAIN_UNIFORM_BRANCHES", "SUMS_IN_AGPRS")
load("//tools/build:cc.bzl", "lockstep_cc_library")
load("//tools/build:chip.bzl", "chip_operator", "chip_package")

chip_package(
    name = "gfx950",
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
    copts = INLINE_WITHOUT_LIMIT + NO_PAIRING + PLAIN_UNIFORM_BRANCHES,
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
    # Pairing floats for packed instructions costs moves, and those cannot run under an MFMA.
    copts = NO_PAIRING + PLAIN_UNIFORM_BRANCHES,
    kernel_deps = ["//common/kernel:gdn"],
)

chip_operator(
    name = "gemm",
    code_objects = [
        "gemm",
        "gemm_block_scaled",
        "gemm_narrow",
    ],
    copts = INLINE_WITHOUT_LIMIT,
    # Block-scaled sums pass through the vector unit, which cannot read AGPRs.
    copts_of = {
        "gemm": SUMS_IN_AGPRS,
        "gemm_narrow": SUMS_IN_AGPRS,
    },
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
        "//common/kernel:gfx9",
    ],
)

lockstep_cc_library(
    name = "async_copy",
    hdrs = ["async_copy.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":isa",
        "//common:global_view",
        "//common/kernel:unaligned_fetch",
    ],
)
