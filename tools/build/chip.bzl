"""The targets that every chip's package has. The package's name is the chip's."""

load("//common/device:flags.bzl", "INLINE_WITHOUT_LIMIT", "KEEP_DENORMALS", "NO_PAIRING", "PLAIN_UNIFORM_BRANCHES")
load(":cc.bzl", "lockstep_cc_library", "lockstep_cc_test")
load(":code_object.bzl", "code_object")
load(":shipped.bzl", "code_objects_of")

visibility("//...")

_TESTS_AND_TOOLS = [
    "//conformance:__subpackages__",
    "//tools:__subpackages__",
]

# For each operator: its public headers, and its code objects with their sources. Those from
# kernels.hip hold the chip's table LOCKSTEP_<CODE OBJECT>_KERNELS. A model loads only what it needs.
_OPERATORS = {
    "attention": struct(
        headers = ["mha", "mla", "prefill"],
        code = {"attention_{}".format(dim): "kernels.hip" for dim in [64, 128, 192, 256, 576]} |
               {"attention_merge": "merge_kernels.hip", "reproducible_attention": "reproducible_kernels.hip"},
    ),
    "gdn": struct(
        headers = ["gdn"],
        code = {"gdn_" + type: "kernels.hip" for type in ["bf16", "f16"]} |
               {"gdn_passes": "passes_kernels.hip", "gdn_scan": "scan_kernels.hip", "reproducible_gdn": "reproducible_kernels.hip"},
    ),
    "gemm": struct(
        headers = ["gemm"],
        code = {"gemm_" + part: "kernels.hip" for part in ["16_bit", "narrow", "block_scaled"]} |
               {"gemm_" + part: "stream_kernels.hip" for part in ["stream", "weight_only"]} |
               {"gemm_passes": "passes_kernels.hip", "reproducible_gemm": "reproducible_kernels.hip"},
    ),
    "tile_copy": struct(headers = ["tile_copy"], code = {"tile_copy": None}),
}

_REPRODUCIBLE_FLAGS = KEEP_DENORMALS + PLAIN_UNIFORM_BRANCHES + INLINE_WITHOUT_LIMIT + NO_PAIRING

def _code_object(chip, operator, stem, source, copts):
    """`<stem>_code.h` declares `<Stem>Code()`, which gives the bytes. Without a source it is the chip's."""
    shared = "//common/ops/{}:".format(operator)
    flags = copts.get(operator, []) + (copts.get(stem, []) if stem != operator else [])
    deps = [operator + "_kernel"]
    if source == "reproducible_kernels.hip":
        flags = _REPRODUCIBLE_FLAGS + copts.get("reproducible", []) + copts.get(stem, [])
        deps = [stem + "_kernel"]
    elif source in ["kernels.hip", "stream_kernels.hip"]:
        flags = flags + ["-DLOCKSTEP_TABLE=LOCKSTEP_{}_KERNELS".format(stem.upper())]
    code_object(
        name = stem + "_code",
        src = shared + source if source else "kernels/{}_kernels.hip".format(stem),
        arch = chip,
        copts = flags + ["-DLOCKSTEP_CHIP=" + chip],
        symbol = "lockstep::{}::{}Code".format(chip, "".join([word.capitalize() for word in stem.split("_")])),
        visibility = _TESTS_AND_TOOLS,
        deps = deps + ["//common/runtime:per_chip"],
    )

def _operator(chip, name, operator, copts):
    shared = "//common/ops/{}:".format(name)
    config = "kernels/{}_config.h".format(name)
    costs = "kernels/{}_costs.h".format(name)
    lockstep_cc_library(
        name = name + "_config",
        hdrs = native.glob([config], allow_empty = True),
        deps = [":chip", shared + "config"],
    )
    lockstep_cc_library(
        name = name + "_kernel",
        hdrs = native.glob(["kernels/{}_*.h".format(name)], exclude = [config, costs], allow_empty = True),
        deps = [":async_copy", name + "_config", shared + "kernel", "//common/device:interleave", "//common/device:number_formats"],
    )
    for stem, source in operator.code.items():
        _code_object(chip, name, stem, source, copts)
    lockstep_cc_library(
        name = name + "_entry_points",
        srcs = [shared + "entry_points.cc"] + native.glob([costs], allow_empty = True),
        hdrs = [header + ".h" for header in operator.headers],
        local_defines = ["LOCKSTEP_CHIP=" + chip],
        deps = [name + "_config", shared + "dispatch", "//common/runtime:entry_points", "//common/runtime:per_chip"] +
               [stem + "_code" for stem in operator.code] + ([":reproducible_gemm_config"] if name == "gemm" else []),
    )
    for header in operator.headers:
        lockstep_cc_library(
            name = header,
            hdrs = [header + ".h"],
            visibility = ["//visibility:public"],
            deps = [name + "_entry_points"],
        )

def _reproducible_kernels():
    """What each operator's reproducible kernels need of the chip."""
    lockstep_cc_library(
        name = "integer_mma",
        hdrs = ["kernels/integer_mma.h"],
        deps = [":async_copy"],
    )
    lockstep_cc_library(
        name = "reproducible_attention_kernel",
        hdrs = ["kernels/reproducible_attention.h"],
        deps = [":integer_mma", "//common/ops/attention:reproducible_kernel"],
    )
    lockstep_cc_library(
        name = "reproducible_gdn_kernel",
        deps = [":async_copy", "//common/ops/gdn:kernel"],
    )
    lockstep_cc_library(
        name = "reproducible_gemm_config",
        hdrs = ["kernels/reproducible_gemm_config.h"],
        deps = [":chip", "//common/ops/gemm:reproducible_config"],
    )
    lockstep_cc_library(
        name = "reproducible_gemm_kernel",
        hdrs = ["kernels/reproducible_gemm_ops.h"],
        deps = [":integer_mma", ":reproducible_gemm_config", "//common/ops/gemm:reproducible_kernel"],
    )

def chip_package(name, copts, device_deps = []):
    """A chip's libraries, code objects and tests.

    Args:
      name: The chip, and the target with all its operators.
      copts: Flags for the device compiler: by operator, further ones by code object, and those
        under "reproducible" for that mode's kernels.
      device_deps: What the chip's instructions and copies need from //common/device.
    """
    public = ["async_copy"] + [header for operator in _OPERATORS.values() for header in operator.headers]
    lockstep_cc_library(
        name = name,
        hdrs = [header + ".h" for header in public],
        visibility = ["//visibility:public"],
        deps = public,
    )
    lockstep_cc_library(
        name = "chip",
        hdrs = ["kernels/chip.h"],
        deps = ["//common:data_type", "//common/device:layout"],
    )
    lockstep_cc_library(
        name = "async_copy",
        hdrs = ["async_copy.h", "kernels/isa.h"],
        visibility = ["//visibility:public"],
        deps = [":chip", "//common:data_type", "//common/device:buffer", "//common/device:builtins", "//common/device:fp8", "//common/device:global_view"] + device_deps,
    )
    _reproducible_kernels()
    for operator_name, operator in _OPERATORS.items():
        _operator(name, operator_name, operator, copts)
    _tests(name)

def _tests(name):
    lockstep_cc_library(
        name = "copy_methods",
        hdrs = ["tests/copy_methods.h"],
        visibility = ["//conformance:__pkg__"],
        deps = ["//conformance/support:case"],
    )
    code_object(
        name = "test_code",
        src = "tests/test_kernels.hip",
        arch = name,
        symbol = "lockstep::{}::TestCode".format(name),
        visibility = ["//conformance:__pkg__"],
        deps = [":async_copy", "//conformance/machine_code:kernels"],
    )

    attention_code = [stem + "_code_hsaco" for stem in _OPERATORS["attention"].code if stem.startswith("attention")]
    lockstep_cc_test(
        name = "attention_code_test",
        data = attention_code,
        env = {"LOCKSTEP_ATTENTION_CODE": " ".join(["$(rootpath {})".format(code) for code in attention_code])},
        deps = ["//conformance/machine_code:attention_code_tests"],
    )

    # The copies, the machine code of each GEMM kernel, and its use of LDS.
    lockstep_cc_test(
        name = name + "_test",
        srcs = ["tests/chip_under_test.cc"],
        deps = [":copy_methods", ":gemm", ":test_code", ":tile_copy_code", "//conformance/machine_code:chip_tests"],
    )
    code_objects_of(
        name = "shipped_code",
        library = name,
    )
    lockstep_cc_test(
        name = "budget_test",
        data = ["tests/budgets.txt", ":shipped_code"],
        env = {
            "LOCKSTEP_BUDGETS": "$(rootpath tests/budgets.txt)",
            "LOCKSTEP_SHIPPED_CODE": "$(rootpaths :shipped_code)",
        },
        deps = ["//conformance/machine_code:budget_tests"],
    )
    lockstep_cc_test(
        name = "conformance_test",
        size = "large",
        data = [":shipped_code"] + select({
            "//tools/build:simulated": [],
            "//conditions:default": ["@lockstep_gpus//:" + name],
        }),
        env = {"LOCKSTEP_SHIPPED_CODE": "$(rootpaths :shipped_code)"},
        deps = ["//conformance/runner:case_tests", "//conformance:" + name],
    )
