"""Chooses the compiler and linker for device code."""

load(":environment.bzl", "CACHE_VARIABLES", "program", "run")

visibility("private")

def _impl(ctx):
    clang = program(ctx, "LOCKSTEP_DEVICE_CLANG", "clang-23")
    lld = program(ctx, "LOCKSTEP_LLD", "lld")
    if lld.basename != "lld":
        fail("LOCKSTEP_LLD is {}, but clang only runs a linker whose file is named lld.".format(lld))
    if "amdgcn" not in run(ctx, [clang, "--print-targets"]):
        fail("{} was built without the AMDGPU target. Set LOCKSTEP_DEVICE_CLANG to another.".format(clang))

    version = run(ctx, [clang, "--version"]).splitlines()[0]
    if int(run(ctx, [clang, "-dumpversion"]).partition(".")[0]) < 23:
        fail("{} is {}, and the kernels need clang 23 or later. Unset LOCKSTEP_DEVICE_CLANG to use the pinned one.".format(clang, version))

    ctx.file("BUILD")
    ctx.file("toolchain.bzl", "".join(["{} = {}\n".format(name, repr(value)) for name, value in {
        "CLANG": str(clang),
        "LLD_DIRECTORY": str(lld.dirname),
        "VERSION": version,
    }.items()]))

device_toolchain = repository_rule(
    implementation = _impl,
    environ = CACHE_VARIABLES + ["LOCKSTEP_DEVICE_CLANG", "LOCKSTEP_LLD"],
    # Looks again whenever Bazel starts, so that a compiler upgraded in place is noticed.
    local = True,
)
