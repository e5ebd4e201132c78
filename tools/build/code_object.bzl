"""Compiles device code to an AMDGPU code object and embeds it in a C++ library."""

load("@lockstep_device_toolchain//:toolchain.bzl", "CLANG", "LLD_DIRECTORY", "VERSION")
load("@rules_cc//cc:defs.bzl", "CcInfo", "cc_common")
load(":cc.bzl", "WARNINGS", "lockstep_cc_library")
load(":chips.bzl", "CHIPS")

visibility("//...")

_DEVICE_FLAGS = [
    "-x",
    "hip",
    "-std=c++20",
    "-O3",
    "--offload-device-only",
    "--no-gpu-bundle-output",
    "-nogpuinc",
    "-nogpulib",
    "-mcode-object-version=5",
    # The same source gives the same bytes, wherever it is built.
    "-fuse-cuid=none",
    # LDS is written as one type and read as another.
    "-fno-strict-aliasing",
    # Results must not depend on which multiplies the compiler chooses to fuse.
    "-ffp-contract=off",
]

DeviceSourceInfo = provider(
    doc = "How a device source is compiled, for the linter.",
    fields = ["source", "flags", "headers"],
)

def include_flags(context):
    """Returns the flags that give a compiler the headers and defines of a compilation context."""
    return [
        flag
        for option, directories in [
            ("-iquote", context.quote_includes),
            ("-I", context.includes),
            ("-isystem", context.system_includes),
        ]
        for directory in directories.to_list()
        for flag in [option, directory]
    ] + ["-D" + name for name in context.defines.to_list()]

def _compile_impl(ctx):
    context = cc_common.merge_compilation_contexts(
        compilation_contexts = [dep[CcInfo].compilation_context for dep in ctx.attr.deps],
    )
    output = ctx.outputs.output
    flags = _DEVICE_FLAGS + ["--offload-arch=" + ctx.attr.arch, "-B", LLD_DIRECTORY]
    flags += ["-iquote", ctx.label.workspace_root or "."] + include_flags(context) + ctx.attr.copts

    # The sandbox shows the compiler only these inputs, so no header can go untracked.
    ctx.actions.run(
        executable = CLANG,
        arguments = flags + ["-c", ctx.file.src.path, "-o", output.path],
        inputs = depset([ctx.file.src], transitive = [context.headers]),
        outputs = [output],
        # The version is part of the action's key: a compiler upgraded in place rebuilds kernels.
        env = {"LOCKSTEP_DEVICE_TOOLCHAIN": VERSION, "PATH": LLD_DIRECTORY},
        mnemonic = "DeviceCompile",
        progress_message = "Compiling {} for {}".format(ctx.file.src.short_path, ctx.attr.arch),
    )
    return [
        DefaultInfo(files = depset([output]), runfiles = ctx.runfiles([output])),
        DeviceSourceInfo(source = ctx.file.src, flags = flags, headers = context.headers),
    ]

_compile = rule(
    implementation = _compile_impl,
    attrs = {
        "arch": attr.string(mandatory = True, values = CHIPS),
        "copts": attr.string_list(),
        "deps": attr.label_list(providers = [CcInfo]),
        "output": attr.output(mandatory = True),
        "src": attr.label(mandatory = True, allow_single_file = [".hip"]),
    },
)

_HEADER = """#pragma once

#include <string_view>

namespace {namespace} {{
std::string_view {function}();
}}
"""

_SOURCE = """
{{
  echo '#include "{header}"'
  echo 'alignas(64) static const char kBytes[] ='
  od -An -v -tx1 -w64 "$1" | sed -e 's/ /\\\\x/g' -e 's/.*/"&"/'
  echo ';'
  echo 'std::string_view {symbol}() {{ return {{kBytes, sizeof(kBytes) - 1}}; }}'
}} > "$2"
"""

def _embed_impl(ctx):
    namespace, _, function = ctx.attr.symbol.rpartition("::")
    ctx.actions.write(ctx.outputs.header, _HEADER.format(namespace = namespace, function = function))
    ctx.actions.run_shell(
        command = _SOURCE.format(header = ctx.outputs.header.basename, symbol = ctx.attr.symbol),
        arguments = [ctx.file.src.path, ctx.outputs.source.path],
        inputs = [ctx.file.src],
        outputs = [ctx.outputs.source],
        mnemonic = "EmbedCodeObject",
        use_default_shell_env = True,
    )

embed = rule(
    doc = "Writes the source and header of `std::string_view symbol()`, which gives the bytes of `src`.",
    implementation = _embed_impl,
    attrs = {
        "header": attr.output(mandatory = True),
        "source": attr.output(mandatory = True),
        "src": attr.label(mandatory = True, allow_single_file = True),
        "symbol": attr.string(mandatory = True),
    },
)

def code_object(name, src, arch, symbol, deps = [], copts = [], **kwargs):
    """Compiles `src` for one chip and embeds the result.

    Defines the C++ library `name`, whose header `<name>.h` declares `std::string_view symbol()`,
    and `<name>_hsaco`, the code object as a file.

    Args:
      name: Name of the library.
      src: One .hip file.
      arch: gfx942, gfx950 or gfx1250.
      symbol: Qualified name of the function that returns the bytes.
      deps: Libraries whose headers `src` includes. Nothing of them is linked.
      copts: Further flags for the device compiler.
      **kwargs: Common attributes, such as visibility and testonly.
    """
    _compile(
        name = name + "_hsaco",
        output = name + ".hsaco",
        src = src,
        arch = arch,
        deps = deps,
        copts = WARNINGS + copts,
        **kwargs
    )
    embed(
        name = name + "_embed",
        src = name + "_hsaco",
        symbol = symbol,
        header = name + ".h",
        source = name + ".cc",
        **kwargs
    )
    lockstep_cc_library(name = name, srcs = [name + ".cc"], hdrs = [name + ".h"], **kwargs)
