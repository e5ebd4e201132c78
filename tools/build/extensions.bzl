"""What no registry has: the compilers, HIP, LLVM and the machine's GPUs."""

load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")
load(":device_toolchain.bzl", "device_toolchain")
load(":gpus.bzl", "system_gpus")
load(":hip.bzl", "hip", "pinned_hip_runtime")
load(":host_toolchain.bzl", "host_toolchain")
load(":libraries.bzl", "llvm")

visibility("//...")

# buildifier: disable=unnamed-macro
def machine_repositories():
    """Declares them, but for those that the caller has."""
    maybe(device_toolchain, name = "lockstep_device_toolchain")
    maybe(system_gpus, name = "lockstep_gpus")
    maybe(hip, name = "lockstep_hip")
    maybe(pinned_hip_runtime, name = "lockstep_pinned_hip_runtime")
    maybe(host_toolchain, name = "lockstep_host_toolchain")
    maybe(llvm, name = "lockstep_llvm")

def _impl(ctx):
    machine_repositories()

    # Nothing of one machine belongs in a lock file.
    return ctx.extension_metadata(reproducible = True)

machine = module_extension(implementation = _impl)
