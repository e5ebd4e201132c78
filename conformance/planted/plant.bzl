"""Compiles one kernel from an edited copy of its source."""

load("@lockstep_device_toolchain//:toolchain.bzl", "CLANG", "LLD_DIRECTORY", "VERSION")
load("//tools/build:code_object.bzl", "DeviceSourceInfo")
load(":bugs.bzl", "CHIPS", "CODE_OBJECTS", "KERNELS", "bugs_of")

visibility("private")

# The chip's table is expanded as it is for the shipped code, but only one row becomes a kernel.
_SOURCE = """
#include "{chip}/{operator}_kernel.h"
namespace lockstep::{chip} {{
constexpr {Operator}Config kPlanted = [] {{
#define ROW(name, ...) \\
  if (__builtin_strcmp(#name, "{kernel}") == 0) return {Operator}Config{{__VA_ARGS__}};
  {table}(ROW)
}}();
{define}({kernel}, kPlanted)
}}
"""

# A walk of the gated delta net has no config but its slice, with which its name ends.
_GDN_SOURCE = """
#include "{chip}/gdn_kernel.h"
namespace lockstep::{chip} {{
LOCKSTEP_DEFINE_GDN_KERNEL({kernel}, Fused, {slice}, 0)
}}
"""

_TABLES = {
    "attention": "LOCKSTEP_{}_ATTENTION_64",
    "gemm": "LOCKSTEP_{}_GEMM_KERNELS",
}

_OWN_DEFINITIONS = {("gfx1250", "gemm"): "LOCKSTEP_GFX1250_DEFINE_GEMM_KERNEL"}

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

def _source_of(chip, operator):
    kernel = KERNELS[operator]
    if operator == "gdn":
        return _GDN_SOURCE.format(chip = chip, kernel = kernel, slice = kernel.rpartition("_v")[2])
    return _SOURCE.format(
        chip = chip,
        operator = operator,
        Operator = operator.capitalize(),
        kernel = kernel,
        table = _TABLES[operator].format(chip.upper()),
        define = _OWN_DEFINITIONS.get((chip, operator), "LOCKSTEP_DEFINE_{}_KERNEL".format(operator.upper())),
    )

def planted_kernels(name):
    """A filegroup with `<chip>_<operator>_<bug>.hsaco` for each bug."""
    targets = []
    for chip, operator in [(chip, operator) for chip in CHIPS for operator in KERNELS]:
        source = _source_of(chip, operator)
        for bug, edits in bugs_of(chip, operator).items():
            by_file = {}
            for path, text, replacement in edits:
                by_file.setdefault(path, []).extend([text, replacement])
            targets.append("_".join([chip, operator, bug]))
            _planted_kernel(
                name = targets[-1],
                edits = by_file,
                shipped = "//{}:{}".format(chip, CODE_OBJECTS[operator]),
                source = source,
            )
    native.filegroup(name = name, srcs = targets)
