"""The targets that every chip's package has. The package's name is the chip's."""

load("//common/kernel:flags.bzl", "BROADCAST_LOW_HALVES_ONLY", "KEEP_DENORMALS", "PLAIN_UNIFORM_BRANCHES")
load("//tools/coverage:shipped.bzl", "code_objects_of")
load(":cc.bzl", "lockstep_cc_library", "lockstep_cc_test")
load(":code_object.bzl", "code_object")

visibility("//...")

_TESTS_AND_TOOLS = [
    "//conformance:__subpackages__",
    "//tools:__subpackages__",
]

def _camel_case(name):
    return "".join([word.capitalize() for word in name.split("_")])

def chip_operator(name, kernel_deps, config_deps = [], code_objects = None, copts = [], interfaces = None, copts_of = {}):
    """One operator on this chip, from files whose names start with the operator's.

    `<name>.h` and `<name>.cc` are the public functions, `<name>_dispatcher.h` and `.cc` bind
    `//common:<name>_dispatch` to this chip, `<name>_config.h` is the kernel table, and
    `<name>_kernel.h`, with any other `<name>_*.h`, is the device code. The operator's reproducible
    kernels are compiled too, as the stem `reproducible_<name>`.

    Args:
      name: The operator, and the public target.
      kernel_deps: What the device code needs besides this chip's ISA, copies and table.
      config_deps: What the table needs besides `//common:<name>_config`.
      code_objects: Stems, by default the operator's name. `<stem>_kernels.hip` is compiled, and
        `<stem>_code.h` declares `<Stem>Code()`, which gives its bytes.
      copts: Further flags for the device compiler.
      interfaces: Public targets that share the kernels, in place of the one named `name`.
      copts_of: Flags for only some of the code objects, by stem.
    """
    arch = native.package_name()
    stems = code_objects or [name]
    for interface in interfaces or [name]:
        lockstep_cc_library(
            name = interface,
            srcs = [interface + ".cc"],
            hdrs = [interface + ".h"],
            visibility = ["//visibility:public"],
            deps = [name + "_dispatcher", "//common:" + name],
        )
    lockstep_cc_library(
        name = name + "_dispatcher",
        srcs = [name + "_dispatcher.cc"],
        hdrs = [name + "_dispatcher.h"],
        visibility = _TESTS_AND_TOOLS,
        deps = [name + "_config", "//common:{}_dispatch".format(name)] +
               [stem + "_code" for stem in stems + ["reproducible_" + name]],
    )
    code_object(
        name = "reproducible_{}_code".format(name),
        src = "//common/reproducible:{}_kernels.hip".format(name),
        arch = arch,
        copts = KEEP_DENORMALS + PLAIN_UNIFORM_BRANCHES + (BROADCAST_LOW_HALVES_ONLY if arch == "gfx950" else []),
        symbol = "lockstep::{}::Reproducible{}Code".format(arch, _camel_case(name)),
        visibility = _TESTS_AND_TOOLS,
        deps = ["//common/kernel:" + name, "//common/reproducible:kernel"],
    )
    lockstep_cc_library(
        name = name + "_config",
        hdrs = [name + "_config.h"],
        deps = [":chip", "//common:{}_config".format(name)] + config_deps,
    )
    lockstep_cc_library(
        name = name + "_kernel",
        hdrs = native.glob([name + "_*.h"], exclude = [name + "_config.h", name + "_dispatcher.h"]),
        deps = [":async_copy", ":isa", name + "_config"] + kernel_deps,
    )
    for stem in stems:
        code_object(
            name = stem + "_code",
            src = stem + "_kernels.hip",
            arch = arch,
            copts = copts + copts_of.get(stem, []),
            symbol = "lockstep::{}::{}Code".format(arch, _camel_case(stem)),
            visibility = _TESTS_AND_TOOLS,
            deps = [name + "_kernel"],
        )

def chip_package(name, operators):
    """The target for all of a chip's operators, and the chip's tests.

    Args:
      name: The chip.
      operators: Names of the package's public libraries. Each has a header of the same name.
    """
    lockstep_cc_library(
        name = name,
        hdrs = [operator + ".h" for operator in operators],
        visibility = ["//visibility:public"],
        deps = operators,
    )
    lockstep_cc_library(
        name = "chip",
        hdrs = ["chip.h"],
        deps = ["//common:layout"],
    )
    lockstep_cc_library(
        name = "tile_copy",
        srcs = ["tile_copy.cc"],
        hdrs = ["tile_copy.h"],
        visibility = ["//visibility:public"],
        deps = [":chip", ":tile_copy_code", "//common:tile_copy", "//common:tile_copy_dispatch"],
    )
    code_object(
        name = "tile_copy_code",
        src = "tile_copy_kernels.hip",
        arch = name,
        symbol = "lockstep::{}::TileCopyCode".format(name),
        visibility = _TESTS_AND_TOOLS,
        deps = [":async_copy", "//common/kernel:tile_copy"],
    )
    code_object(
        name = "test_code",
        src = "test_kernels.hip",
        arch = name,
        symbol = "lockstep::{}::TestCode".format(name),
        visibility = ["//conformance:__pkg__"],
        deps = [":async_copy", "//common/testing:kernels"],
    )

    attention_code = [
        source.replace("_kernels.hip", "_code_hsaco")
        for source in native.glob(["attention_*_kernels.hip"])
    ]
    lockstep_cc_test(
        name = "attention_code_test",
        data = attention_code,
        env = {"LOCKSTEP_ATTENTION_CODE": " ".join(["$(rootpath {})".format(code) for code in attention_code])},
        deps = ["//common/testing:attention_code_tests"],
    )

    # The copies, the machine code of each GEMM kernel, and its use of LDS.
    lockstep_cc_test(
        name = name + "_test",
        srcs = ["chip_under_test.cc"],
        deps = [":gemm_dispatcher", ":test_code", ":tile_copy_code", "//common/testing:chip_tests"],
    )
    code_objects_of(
        name = "shipped_code",
        library = name,
    )
    lockstep_cc_test(
        name = "budget_test",
        data = ["budgets.txt", ":shipped_code"],
        env = {
            "LOCKSTEP_BUDGETS": "$(rootpath budgets.txt)",
            "LOCKSTEP_SHIPPED_CODE": "$(rootpaths :shipped_code)",
        },
        deps = ["//common/testing:budget_tests"],
    )
    lockstep_cc_test(
        name = "conformance_test",
        size = "large",
        data = [":shipped_code"] + select({
            "//tools/build:simulated": [],
            "//conditions:default": ["@lockstep_gpus//:" + name],
        }),
        env = {"LOCKSTEP_SHIPPED_CODE": "$(rootpaths :shipped_code)"},
        deps = ["//conformance:case_tests", "//conformance:" + name],
    )
