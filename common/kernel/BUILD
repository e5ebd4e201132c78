"""Device code that the chips' kernels call down into."""

load("//tools/build:cc.bzl", "lockstep_cc_library")

package(default_visibility = ["//:internal"])

lockstep_cc_library(
    name = "builtins",
    hdrs = ["builtins.h"],
)

lockstep_cc_library(
    name = "gfx9",
    hdrs = ["gfx9.h"],
    deps = [
        ":builtins",
        "//common:global_view",
        "//common:layout",
    ],
)

lockstep_cc_library(
    name = "interleave",
    hdrs = ["interleave.h"],
    deps = [
        ":builtins",
        "//common:timetable",
    ],
)

lockstep_cc_library(
    name = "tile_copy",
    hdrs = ["tile_copy.h"],
    deps = [
        ":builtins",
        "//common:global_view",
        "//common:layout",
        "//common:tile_copy_config",
    ],
)

lockstep_cc_library(
    name = "unaligned_fetch",
    hdrs = ["unaligned_fetch.h"],
    deps = [
        ":builtins",
        "//common:global_view",
        "//common:layout",
    ],
)

lockstep_cc_library(
    name = "gemm",
    hdrs = [
        "gemm_epilogue.h",
        "gemm_general.h",
        "gemm_output.h",
        "gemm_passes.h",
        "gemm_product.h",
        "gemm_scales.h",
        "gemm_tile.h",
        "gemm_work.h",
    ],
    deps = [
        ":builtins",
        "//common:data_type",
        "//common:gemm_config",
        "//common:global_view",
        "//common:layout",
        "//common:number_formats",
        "//common:tile_order",
    ],
)

lockstep_cc_library(
    name = "attention",
    hdrs = [
        "attention_careful.h",
        "attention_merge.h",
        "attention_options.h",
        "attention_rows.h",
        "attention_wave.h",
        "attention_work.h",
        "online_softmax.h",
    ],
    deps = [
        ":builtins",
        "//common:attention_config",
        "//common:global_view",
        "//common:number_formats",
    ],
)

lockstep_cc_library(
    name = "gdn",
    hdrs = [
        "gdn_chunk.h",
        "gdn_extension.h",
        "gdn_factors.h",
        "gdn_memory.h",
        "gdn_mfma.h",
        "gdn_state.h",
    ],
    deps = [
        ":builtins",
        "//common:gdn_config",
        "//common:global_view",
        "//common:layout",
        "//common:number_formats",
        "//common:tile_order",
    ],
)
