"""The bugs, as edits to a copy of the kernels' source.

An edit is (file, text, replacement), and its text must occur exactly once. When a kernel changes so
that it does not, the build stops and names the edit: plant the same bug in the new code.
"""

visibility("private")

# The kernel that each operator's `longest` case chooses. Only that one is compiled.
KERNELS = {
    "attention": "prefill_bf16_64_dense",
    "gdn": "fused_v64",
    "gemm": "gemm_bf16_32x128_nt",
}

# The shipped code object that holds it, whose flags the copy gets.
CODE_OBJECTS = {
    "attention": "attention_64_code_hsaco",
    "gdn": "gdn_code_hsaco",
    "gemm": "gemm_code_hsaco",
}

_ON_EVERY_CHIP = {
    "attention": {
        # A query sees the key after its last.
        "mask_off_by_one": [(
            "common/kernel/attention_work.h",
            "diagonal + params.window_right + 1",
            "diagonal + params.window_right + 2",
        )],
        # The two lanes of a row mistake each other's keys for their own. Only the mask asks.
        "swapped_lane_map": [(
            "common/kernel/attention_wave.h",
            "key_ + kLayout.ResultRow(Lane(), 0)",
            "key_ + kLayout.ResultRow(Lane() ^ kLayout.extent, 0)",
        )],
        # Of the output alone: the weights are still rounded.
        "truncating_conversion": [(
            "common/kernel/attention_wave.h",
            "Chip::Narrow(value(2 * i), value(2 * i + 1))",
            "BitCast<uint32_t>(value(2 * i)) >> 16 | (BitCast<uint32_t>(value(2 * i + 1)) & 0xFFFF0000)",
        )],
        "lost_tail": [(
            "common/kernel/attention_work.h",
            "CeilDiv<unsigned>(end - FirstBlockKey(), kRoundKeys)",
            "Max((end - FirstBlockKey()) / kRoundKeys, 1)",
        )],
    },
    "gdn": {
        # A sequence's last token is neither read nor written.
        "mask_off_by_one": [(
            "common/kernel/gdn_memory.h",
            "view.rows -= chunk * kChunk;",
            "view.rows -= chunk * kChunk + 1;",
        )],
        # Two groups of lanes trade their tokens of v and o.
        "swapped_lane_map": [(
            "common/kernel/gdn_state.h",
            "return {place_.FirstToken(), 2 * kTiles",
            "return {place_.FirstToken() ^ kRun, 2 * kTiles",
        )],
        "truncating_conversion": [("common/kernel/gdn_state.h", "Narrowed<Matrix, kTiles>(", "Truncated<kTiles>(")],
        "lost_tail": [("common/kernel/gdn_memory.h", "(length + kChunk - 1) >>", "length >>")],
        # A refined chunk's updates reach the state in bf16 alone.
        "lost_low_part": [("common/kernel/gdn_chunk.h", "LowPart<Matrix>(Updates(scales, tile))", "{}")],
        # A NaN in v reaches the chunk's earlier tokens.
        "unshielded": [("common/kernel/gdn_chunk.h", "ShieldEarlierTokens();", "")],
    },
    "gemm": {
        # The last row is not stored.
        "mask_off_by_one": [(
            "common/kernel/gemm_epilogue.h",
            ".rows = params_.m - m,",
            ".rows = params_.m - m - 1,",
        )],
        # Two groups of lanes trade their columns of C.
        "swapped_lane_map": [(
            "common/kernel/gemm_epilogue.h",
            "kFragment.ResultRow(lane, 0)",
            "kFragment.ResultRow(lane ^ kFragment.extent, 0)",
        )],
        "truncating_conversion": [(
            "common/number_formats.h",
            "(Floats{low, high})",
            "(Floats{FloatFromBf16(__builtin_bit_cast(uint32_t, low) >> 16), " +
            "FloatFromBf16(__builtin_bit_cast(uint32_t, high) >> 16)})",
        )],
        "lost_tail": [(
            "common/kernel/gemm_work.h",
            ".k_end = params.k",
            ".k_end = params.k - params.k % kConfig.StepK()",
        )],
    },
}

# Each takes one wait or one barrier out of the main loop, and leaves the others.
_IN_THE_MAIN_LOOP = {
    "gfx1250": {
        "attention": {
            "dropped_barrier": [
                ("gfx1250/attention_kernel.h", "    SignalBarrier();", ""),
                ("gfx1250/attention_kernel.h", "[](int) { WaitBarrier(); }", "[](int) {}"),
                ("gfx1250/attention_kernel.h", "      WaitBarrier();", ""),
            ],
            "dropped_wait": [(
                "gfx1250/attention_kernel.h",
                "void Signal() {\n    Stream::template Wait<kLanding - 1>();",
                "void Signal() {",
            )],
        },
        "gdn": {
            "dropped_barrier": [(
                "gfx1250/gdn_kernel.h",
                "SignalPhase();\n\n    AwaitPhase();",
                "WaitLds();",
            )],
            "dropped_wait": [(
                "gfx1250/gdn_kernel.h",
                "wave.StoreOutput(chunk);\n    Ring::template Wait<Ring::kSlots - 2>();",
                "wave.StoreOutput(chunk);",
            )],
        },
        "gemm": {
            "dropped_barrier": [
                ("gfx1250/gemm_kernel.h", "SignalBarrier();", ""),
                ("gfx1250/gemm_kernel.h", "WaitBarrier();", ""),
            ],
            "dropped_wait": [("gfx1250/gemm_kernel.h", "TensorCopy::Wait<kLaterCopies>();", "")],
        },
    },
    "gfx942": {
        "attention": {
            "dropped_barrier": [("gfx942/attention_kernel.h", "Barrier();", "")],
            "dropped_wait": [("gfx942/attention_kernel.h", "WaitLds();", "")],
        },
        "gdn": {
            "dropped_barrier": [("gfx942/gdn_kernel.h", "EndPhase();\n    wave.CollectResiduals", "WaitLds();\n    wave.CollectResiduals")],
            "dropped_wait": [("gfx942/gdn_kernel.h", "EndPhase();\n    wave.CollectResiduals", "Barrier();\n    wave.CollectResiduals")],
        },
        "gemm": {
            "dropped_barrier": [("gfx942/gemm_kernel.h", "At<4>(Meet())", "At<4>([] { WaitLds(); })")],
            "dropped_wait": [("gfx942/gemm_kernel.h", "At<13>(Meet())", "At<13>([] { Barrier(); })")],
        },
    },
    "gfx950": {
        "attention": {
            "dropped_barrier": [(
                "gfx950/attention_kernel.h",
                "WaitLds<kReads>();\n    Barrier();",
                "WaitLds<kReads>();\n    if (kReads == 0) Barrier();",
            )],
            "dropped_wait": [(
                "gfx950/attention_kernel.h",
                "if constexpr (!kConfig.IsGeneral()) WaitVmem<",
                "if constexpr (false) WaitVmem<",
            )],
        },
        "gdn": {
            "dropped_barrier": [
                ("gfx950/gdn_kernel.h", "StartPhase();\n      const auto factors", "WaitLds();\n      const auto factors"),
                ("gfx950/gdn_kernel.h", "StartPhaseAfterCopies<kLoads + kKeys>", "WaitVmem<kLoads + kKeys>"),
            ],
            "dropped_wait": [("gfx950/gdn_kernel.h", "StartPhaseAfterCopies<kLoads>();  // And", "Barrier();  // And")],
        },
        "gemm": {
            "dropped_barrier": [("gfx950/gemm_kernel.h", "At<4>(Meet())", "At<4>([] { WaitLds(); })")],
            "dropped_wait": [("gfx950/gemm_kernel.h", "if (kDirect) WaitVmem<(kSlots - 2)", "if (false) WaitVmem<(kSlots - 2)")],
        },
    },
}

CHIPS = _IN_THE_MAIN_LOOP.keys()

def bugs_of(chip, operator):
    """Returns the edits of each bug by its name. "no_bug" is the control."""
    return {"no_bug": []} | _ON_EVERY_CHIP[operator] | _IN_THE_MAIN_LOOP[chip][operator]
