load("//common/device:flags.bzl", "INLINE_WITHOUT_LIMIT", "NO_DUAL_ISSUE", "NO_PAIRING", "PLAIN_UNIFORM_BRANCHES", "PRELOAD_TWO_ARGUMENTS")
load("//tools/build:chip.bzl", "chip_package")

chip_package(
    name = "gfx1250",
    copts = {
        "attention": INLINE_WITHOUT_LIMIT + NO_DUAL_ISSUE + NO_PAIRING + PLAIN_UNIFORM_BRANCHES,
        "gdn": INLINE_WITHOUT_LIMIT + PLAIN_UNIFORM_BRANCHES,
        "gemm": INLINE_WITHOUT_LIMIT + PRELOAD_TWO_ARGUMENTS,
        "gemm_stream": PLAIN_UNIFORM_BRANCHES,
        "gemm_weight_only": PLAIN_UNIFORM_BRANCHES,
    },
)
