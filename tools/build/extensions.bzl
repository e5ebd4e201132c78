"""What no registry has: the tools and libraries on the machine."""

load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")
load(":device_toolchain.bzl", "device_toolchain")
load(":gpus.bzl", "system_gpus")
load(":system_libraries.bzl", "system_hip", "system_llvm")

visibility("//...")

# buildifier: disable=unnamed-macro
def machine_repositories():
    maybe(device_toolchain, name = "lockstep_device_toolchain")
    maybe(system_gpus, name = "lockstep_gpus")
    maybe(system_hip, name = "lockstep_hip")
    maybe(system_llvm, name = "lockstep_llvm")

def _impl(ctx):
    machine_repositories()

    # Nothing of one machine belongs in a lock file.
    return ctx.extension_metadata(reproducible = True)

machine = module_extension(implementation = _impl)
