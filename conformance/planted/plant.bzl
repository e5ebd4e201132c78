"""Compiles one kernel from an edited copy of its source."""

load("@lockstep_device_toolchain//:toolchain.bzl", "CLANG", "LLD_DIRECTORY", "VERSION")
load("//tools/build:chips.bzl", "CHIPS")
load("//tools/build:code_object.bzl", "DeviceSourceInfo")
load(":bugs.bzl", "bugs_of", "kernels_of")

visibility("private")

# The chip's table is expanded as it is for the shipped code, but only one row becomes a kernel.
_SOURCE = """
#include "{chip}/kernels/{header}.h"
namespace lockstep::{chip} {{
constexpr {Operator}Config kPlanted = [] {{
#define ROW(name, ...) \\
  if (__builtin_strcmp(#name, "{kernel}") == 0) return {Operator}Config{{__VA_ARGS__}};
  LOCKSTEP_TABLE(ROW)
}}();
LOCKSTEP_DEFINE_{OPERATOR}_KERNEL({kernel}, kPlanted)
}}
"""

_REPRODUCIBLE_DECODE_SOURCE = """
#include "common/ops/attention/reproducible/kernel/decode.h"
namespace lockstep::reproducible::attention {
LOCKSTEP_DEFINE_REPRODUCIBLE_DECODE(64, 64, 64, 2)
}
"""

_REPRODUCIBLE_GEMM_SOURCE = """
#include "common/ops/gemm/reproducible/stream.h"
namespace lockstep::reproducible::gemm {
LOCKSTEP_KERNEL(kChip.Threads(kChip.decode)) reproducible_gemm_decode(Params params) {
  StreamingWorkgroup<kChip.decode>(params);
}
}
"""

# Arguments: the bug's name, the original, the copy, and then pairs of text and replacement.
_EDIT = """
source=$(<"$2")
for ((i = 4; i < $#; i += 2)); do
  next=$((i + 1))
  text=${!i} replacement=${!next}
  before=${source%%"$text"*} after=${source#*"$text"}
  if [[ $before == "$source" || $after == *"$text"* ]]; then
    echo "Cannot plant $1: '$text' must occur exactly once in $2. Update conformance/planted/bugs.bzl." >&2
    exit 1
  fi
  source=$before$replacement$after
done
printf '%s\\n' "$source" >"$3"
"""

def _edited_copy(ctx, headers, path, edits):
    originals = [header for header in headers.to_list() if header.short_path == path]
    if not originals:
        fail("Cannot plant {}: the kernel does not use {}.".format(ctx.label.name, path))
    copy = ctx.actions.declare_file("{}_source/{}".format(ctx.label.name, path))
    ctx.actions.run_shell(
        command = _EDIT,
        arguments = [ctx.label.name, originals[0].path, copy.path] + edits,
        inputs = originals,
        outputs = [copy],
        mnemonic = "PlantBug",
    )
    return copy

def _planted_kernel_impl(ctx):
    shipped = ctx.attr.shipped[DeviceSourceInfo]
    copies = [_edited_copy(ctx, shipped.headers, path, edits) for path, edits in ctx.attr.edits.items()]
    source = ctx.actions.declare_file(ctx.label.name + "_source/kernel.hip")
    ctx.actions.write(source, ctx.attr.source)
    output = ctx.actions.declare_file(ctx.label.name + ".hsaco")

    # The copies' directory is searched first. An edit may leave a variable unused.
    ctx.actions.run(
        executable = CLANG,
        arguments = ["-iquote", source.dirname] + shipped.flags + ["-w", "-c", source.path, "-o", output.path],
        inputs = depset([source] + copies, transitive = [shipped.headers]),
        outputs = [output],
        env = {"LOCKSTEP_DEVICE_TOOLCHAIN": VERSION, "PATH": LLD_DIRECTORY},
        mnemonic = "DeviceCompile",
        progress_message = "Compiling " + ctx.label.name,
    )
    return [DefaultInfo(files = depset([output]), runfiles = ctx.runfiles([output]))]

_planted_kernel = rule(
    implementation = _planted_kernel_impl,
    attrs = {
        "edits": attr.string_list_dict(doc = "By file: text, replacement, text, and so on."),
        "shipped": attr.label(mandatory = True, providers = [DeviceSourceInfo]),
        "source": attr.string(mandatory = True),
    },
)

def _source_of(chip, kernel):
    if kernel.code_object == "reproducible_attention":
        return _REPRODUCIBLE_DECODE_SOURCE
    if kernel.code_object == "reproducible_gemm":
        return _REPRODUCIBLE_GEMM_SOURCE
    streams = kernel.code_object == "gemm_stream"
    return _SOURCE.format(
        chip = chip,
        header = "gemm_stream" if streams else kernel.operator + "_kernel",
        Operator = kernel.operator.capitalize(),
        OPERATOR = "STREAM" if streams else kernel.operator.upper(),
        kernel = kernel.name,
    )

def planted_kernels(name):
    """Compiles `<chip>_<kernel>_<bug>.hsaco` for each bug.

    Args:
      name: Of the filegroup with all of them.
    """
    targets = []
    for chip in CHIPS:
        for kernel, bugs in bugs_of(chip).items():
            for bug, edits in bugs.items():
                by_file = {}
                for path, text, replacement in edits:
                    by_file.setdefault(path, []).extend([text, replacement])
                targets.append("_".join([chip, kernel, bug]))
                _planted_kernel(
                    name = targets[-1],
                    edits = by_file,
                    shipped = "//{}:{}_code_hsaco".format(chip, kernels_of(chip)[kernel].code_object),
                    source = _source_of(chip, kernels_of(chip)[kernel]),
                )
    native.filegroup(name = name, srcs = targets)
