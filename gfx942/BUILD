load("//common/device:flags.bzl", "ACCUMULATORS_IN_AGPRS", "INLINE_WITHOUT_LIMIT", "NO_MIXED_FMA", "NO_PACKED_F32", "NO_PAIRING", "PLAIN_UNIFORM_BRANCHES")
load("//tools/build:chip.bzl", "chip_package")

chip_package(
    name = "gfx942",
    copts = {
        "attention": INLINE_WITHOUT_LIMIT + NO_PAIRING + PLAIN_UNIFORM_BRANCHES,
        "gdn": INLINE_WITHOUT_LIMIT + NO_PAIRING + PLAIN_UNIFORM_BRANCHES,
        "gemm": INLINE_WITHOUT_LIMIT,
        # Block-scaled accumulators pass through the vector unit, which cannot read AGPRs.
        "gemm_16_bit": ACCUMULATORS_IN_AGPRS,
        "gemm_narrow": ACCUMULATORS_IN_AGPRS,
        "gemm_stream": NO_PAIRING + PLAIN_UNIFORM_BRANCHES,
        "gemm_weight_only": NO_PAIRING + PLAIN_UNIFORM_BRANCHES,
        "reproducible_attention": NO_MIXED_FMA + NO_PACKED_F32,
    },
    device_deps = [
        "//common/device:gfx9",
        "//common/device:unaligned_fetch",
    ],
)
