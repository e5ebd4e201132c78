"""The bugs, as edits to a copy of the kernels' source.

An edit is (file, text, replacement), and its text must occur exactly once. When a kernel changes so
that it does not, the build stops and names the edit: plant the same bug in the new code.
"""

visibility("private")

def _kernel(operator, name, code_object):
    """Only this kernel is compiled, with the flags of the shipped code object that holds it."""
    return struct(operator = operator, name = name, code_object = code_object)

# The `longest` cases choose those of "attention" and "stream".
_KERNELS = {
    "attention": _kernel("attention", "prefill_bf16_64_runs", "attention_64"),
    "gdn": _kernel("gdn", "gdn_chunks_bf16_128", "gdn_bf16"),
    "gemm": _kernel("gemm", "gemm_bf16_32x128_nt", "gemm_16_bit"),
    "pingpong": _kernel("attention", "prefill_bf16_128_dense", "attention_128"),
    "reproducible_decode": _kernel("attention", "reproducible_decode_64", "reproducible_attention"),
    "reproducible_gemm": _kernel("gemm", "reproducible_gemm_decode", "reproducible_gemm"),
    "stream": _kernel("gemm", "gemm_bf16_stream_16x32", "gemm_stream"),
}

def kernels_of(chip):
    """The kernels that get bugs, by a short name."""
    paged = {"attention": _kernel("attention", "prefill_bf16_64_paged", "attention_64")}
    return _KERNELS | (paged if chip == "gfx1250" else {})

_GDN_WAVE = "common/ops/gdn/kernel/chunk_wave.h"

_ON_EVERY_CHIP = {
    "attention": {
        # A query sees the key after its last.
        "mask_off_by_one": [(
            "common/ops/attention/kernel/work.h",
            "diagonal + params.window_right + 1",
            "diagonal + params.window_right + 2",
        )],
        # The two lanes of a row mistake each other's keys for their own. Only the mask asks.
        "swapped_lane_map": [(
            "common/ops/attention/kernel/wave.h",
            "key_ + kLayout.ResultRow(Lane(), 0)",
            "key_ + kLayout.ResultRow(Lane() ^ kLayout.extent, 0)",
        )],
        # Of the output alone: P is still rounded.
        "truncating_conversion": [(
            "common/ops/attention/kernel/wave.h",
            "Chip::Narrow(values[2 * i], values[2 * i + 1])",
            "CutPair<kConfig.type>(Vector<float, 2>{values[2 * i], values[2 * i + 1]})",
        )],
        "lost_tail": [(
            "common/ops/attention/kernel/work.h",
            "CeilDiv<unsigned>(end - FirstBlockKey(), kIterationKeys)",
            "Max((end - FirstBlockKey()) / kIterationKeys, 1)",
        )],
    },
    "gdn": {
        # A sequence's last token is neither read nor written.
        "mask_off_by_one": [(
            "common/ops/gdn/kernel/memory.h",
            "view.rows -= chunk * kChunk;",
            "view.rows -= chunk * kChunk + 1;",
        )],
        # Two groups of lanes trade their tokens of v.
        "swapped_lane_map": [(_GDN_WAVE, "place = {place_.FirstRow(), 2", "place = {place_.FirstRow() ^ kRun, 2")],
        # Of the output alone.
        "truncating_conversion": [(
            _GDN_WAVE,
            "NarrowOutput<Mma, kType>(tile[at.row], tile[at.row + 1])",
            "Truncated<2>([&](int i) { return tile[at.row + i]; })[0]",
        )],
        "lost_tail": [("common/ops/gdn/kernel/memory.h", "(length + kChunk - 1) >>", "length >>")],
        # A refined chunk's updates reach the state in bf16 alone.
        "lost_low_part": [(
            "common/ops/gdn/kernel/refined_chunk.h",
            "k, lows.updates[step.fragment][turn.tile]",
            "k, Operand{}",
        )],
        # Only a chunk's own tokens have it refined.
        "state_overlooked": [(_GDN_WAVE, "AnyLane(marks != 0)", "false")],
        # A NaN in v reaches the chunk's earlier tokens.
        "unshielded": [(_GDN_WAVE, "if (is_doubtful) ShieldEarlierTokens(now);", "")],
    },
    "gemm": {
        # The last row is not stored.
        "mask_off_by_one": [(
            "common/ops/gemm/kernel/epilogue.h",
            ".rows = work_.m_end - m,",
            ".rows = work_.m_end - m - 1,",
        )],
        # Two groups of lanes trade their columns of C.
        "swapped_lane_map": [(
            "common/ops/gemm/kernel/epilogue.h",
            "kFragment.ResultRow(lane, 0)",
            "kFragment.ResultRow(lane ^ kFragment.extent, 0)",
        )],
        "truncating_conversion": [(
            "common/device/number_formats.h",
            "(Floats{low, high})",
            "(Floats{FloatFromBf16(__builtin_bit_cast(uint32_t, low) >> 16), " +
            "FloatFromBf16(__builtin_bit_cast(uint32_t, high) >> 16)})",
        )],
        "lost_tail": [(
            "common/ops/gemm/kernel/work.h",
            ".k_end = params.k",
            ".k_end = params.k - params.k % step_k",
        )],
    },
}

# Each takes one wait or one barrier out of the main loop, and leaves the others.
_IN_THE_MAIN_LOOP = {
    "gfx1250": {
        "attention": {
            "dropped_barrier": [
                ("gfx1250/kernels/attention_kernel.h", "    SignalBarrier();", ""),
                ("gfx1250/kernels/attention_kernel.h", "[](int) { WaitBarrier(); }", "[](int) {}"),
                ("gfx1250/kernels/attention_kernel.h", "      WaitBarrier();", ""),
            ],
            "dropped_wait": [(
                "gfx1250/kernels/attention_kernel.h",
                "void Signal() const {\n    loader_.template Wait<kLanding - 1>();",
                "void Signal() const {",
            )],
        },
        "gdn": {
            "dropped_barrier": [
                ("gfx1250/kernels/gdn_kernel.h", "if (chunk >= 0) Barrier();", "if (chunk == 0) Barrier();"),
                ("gfx1250/kernels/gdn_kernel.h", "LdsBarrier();", "if (chunk == 0) LdsBarrier();"),
            ],
            "dropped_wait": [("gfx1250/kernels/gdn_kernel.h", "WaitAsync<(kAhead - 1) * kCopies>();", "")],
        },
        "gemm": {
            "dropped_barrier": [
                ("gfx1250/kernels/gemm_kernel.h", "SignalBarrier();", ""),
                ("gfx1250/kernels/gemm_kernel.h", "WaitBarrier();", ""),
            ],
            "dropped_wait": [("gfx1250/kernels/gemm_kernel.h", "WaitAsync<kLaterCopies>();", "")],
        },
    },
    "gfx942": {
        "attention": {
            "dropped_barrier": [("common/device/gfx9.h", "WaitLds();\n  Barrier();", "WaitLds();")],
            "dropped_wait": [("common/device/gfx9.h", "WaitLds();\n  Barrier();", "Barrier();")],
        },
        "gdn": {
            "dropped_barrier": [
                ("gfx942/kernels/gdn_kernel.h", "LdsBarrier();\n        fetch_keys", "WaitLds();\n        fetch_keys"),
                ("gfx942/kernels/gdn_kernel.h", "    StartStep();", "    LdsBarrier();"),
                ("gfx942/kernels/gdn_kernel.h", "StartStep() { LdsBarrier(); }", "StartStep() { WaitLds(); }"),
            ],
            "dropped_wait": [("gfx942/kernels/gdn_kernel.h", "LdsBarrier();\n        fetch_keys", "Barrier();\n        fetch_keys")],
        },
        "gemm": {
            "dropped_barrier": [("gfx942/kernels/gemm_kernel.h", "At<4>([] { LdsBarrier(); })", "At<4>([] { WaitLds(); })")],
            "dropped_wait": [("gfx942/kernels/gemm_kernel.h", "At<13>([] { LdsBarrier(); })", "At<13>([] { Barrier(); })")],
        },
    },
    "gfx950": {
        "attention": {
            "dropped_barrier": [(
                "gfx950/kernels/attention_kernel.h",
                "WaitLds<kReads>();\n    Barrier();",
                "WaitLds<kReads>();\n    if (kReads == 0) Barrier();",
            )],
            "dropped_wait": [(
                "gfx950/kernels/attention_kernel.h",
                "if constexpr (!kConfig.Converts()) WaitVmem<",
                "if constexpr (false) WaitVmem<",
            )],
        },
        "gdn": {
            "dropped_barrier": [
                ("gfx950/kernels/gdn_kernel.h", "  Barrier();", "if (chunk == 0) Barrier();"),
                ("gfx950/kernels/gdn_kernel.h", "StartChunk(int /*chunk*/)", "StartChunk(int chunk)"),
                ("gfx950/kernels/gdn_kernel.h", "LdsBarrier();", "if (chunk == 0) LdsBarrier();"),
            ],
            "dropped_wait": [("gfx950/kernels/gdn_kernel.h", "WaitVmem<(kSlots - 2) * kLoads>();", "")],
        },
        "gemm": {
            "dropped_barrier": [("gfx950/kernels/gemm_kernel.h", "At<4>([] { LdsBarrier(); })", "At<4>([] { WaitLds(); })")],
            "dropped_wait": [("gfx950/kernels/gemm_kernel.h", "if (kDirect) WaitVmem<(kSlots - 2)", "if (false) WaitVmem<(kSlots - 2)")],
        },
    },
}

_PINGPONG = "gfx950/kernels/attention_kernel.h"

# The loop in which two waves of a SIMD trade roles. No other planted kernel has it.
_IN_THE_PINGPONG_LOOP = {
    # The barrier that ends PV.
    "dropped_barrier": [(_PINGPONG, "RightAfter<kMmas - 1>([] { PingPongBarrier(); })", "At<kMmas - 1>([] {})")],
    # The compiler waits for the reads that it knows of, so those of K become assembly.
    "dropped_lds_wait": [
        (
            _PINGPONG,
            "Unroll<kQkMmas>([&](int i) { Read(kParity, i); });",
            """Unroll<kQkMmas>([&](int i) {
              const int at = key_address_[i % 4] + i / 4 * kKeyPanel.Bytes() + BlockOffset(1 - kParity);
              asm volatile("ds_read_b128 %0, %1" : "=v"(fragments_[i]) : "v"(at));
            });""",
        ),
        (_PINGPONG, "MaskAndRescale(kParity);\n    WaitLds();", "MaskAndRescale(kParity);"),
    ],
    "dropped_wait": [(_PINGPONG, "if (kParity == 0) Ring::WaitForCopies();", "")],
    # Each lane's last two keys of a block are missing from the row sum.
    "lost_row_sum": [(
        _PINGPONG,
        "// PV.\n        Spread<kExp.to, kMmas, Softmax::kPairs>",
        "Spread<kExp.to, kMmas, Softmax::kPairs - 1>",
    )],
    # V is read from the first slot for ever.
    "stale_slot": [(_PINGPONG, " : NextSlot(value_slot_, value_address_);", " : void();")],
    # A stage's two blocks trade their values.
    "swapped_blocks": [(
        _PINGPONG,
        "UnrollRange<kQkMmas, kMmas>([&](int i) { Read(kParity, i); });",
        "UnrollRange<kQkMmas, kMmas>([&](int i) { Read(1 - kParity, i); });",
    )],
}

# The results stay as accurate, but their bits differ.
_IN_REPRODUCIBLE_DECODES = {
    "other_tree": [(
        "common/ops/attention/reproducible/kernel/softmax.h",
        "four.lo + four.hi",
        "four.even + four.odd",
    )],
}

_IN_THE_REPRODUCIBLE_GEMM = {
    # The blocks of a round are added in another order, which is just as accurate.
    "other_order": [(
        "common/ops/gemm/reproducible/stream.h",
        "total.AddSum(blocks[wave][0], blocks[wave][1]);",
        "total.AddSum(blocks[wave ^ 1][0], blocks[wave ^ 1][1]);",
    )],
    # Digits stand for any finite block.
    "no_margin": [("common/ops/gemm/reproducible/digits.h", "margin >= 0 && ", "")],
}

def _in_the_streaming_gemm(chip):
    """Its only barrier is where a team's sums meet."""
    epilogue = "common/ops/gemm/kernel/stream_epilogue.h"
    barrier = (chip + "/kernels/gemm_stream.h", chip + "::LdsBarrier();")
    return _ON_EVERY_CHIP["gemm"] | {
        "dropped_barrier": [barrier + ("WaitLds();",)],
        "dropped_wait": [barrier + ("Barrier();",)],
        "mask_off_by_one": [(epilogue, "row < rows;", "row < rows - 1;")],
        "swapped_lane_map": [(epilogue, "ResultRow(work_.lane, 0)", "ResultRow(work_.lane ^ kStreamedRows, 0)")],
    }

def bugs_of(chip):
    """Lists a chip's bugs.

    Args:
      chip: Its name.

    Returns:
      The edits, by the key of kernels_of() and then by the bug's name. "no_bug" is the control.
    """
    bugs = {kernel: shared | _IN_THE_MAIN_LOOP[chip][kernel] for kernel, shared in _ON_EVERY_CHIP.items()}
    bugs["stream"] = _in_the_streaming_gemm(chip)
    bugs["reproducible_decode"] = _IN_REPRODUCIBLE_DECODES
    bugs["reproducible_gemm"] = _IN_THE_REPRODUCIBLE_GEMM
    if chip == "gfx950":
        bugs["pingpong"] = _IN_THE_PINGPONG_LOOP
    return {kernel: {"no_bug": []} | of_kernel for kernel, of_kernel in bugs.items()}
