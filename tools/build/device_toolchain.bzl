"""Finds the compiler and linker for device code."""

def _find(ctx, variable, candidates):
    chosen = ctx.os.environ.get(variable)
    for candidate in [chosen] if chosen else candidates:
        path = ctx.path(candidate) if "/" in candidate else ctx.which(candidate)
        if path and path.exists:
            return path
    fail("Found none of {}. Run Lockstep's tools/bazel once to install it, or set {}.".format(
        [chosen] if chosen else candidates,
        variable,
    ))

def _impl(ctx):
    cache = ctx.os.environ.get("HOME", "") + "/.cache/lockstep"
    clang = _find(ctx, "LOCKSTEP_DEVICE_CLANG", [cache + "/clang-23.1.3/bin/clang-23", "clang-23"])
    lld = _find(ctx, "LOCKSTEP_LLD", ["/usr/lib/llvm-22/bin/lld"])
    ctx.file("BUILD")
    ctx.file("toolchain.bzl", "CLANG = {}\nLLD_DIRECTORY = {}\nVERSION = {}\n".format(
        repr(str(clang)),
        repr(str(lld.dirname)),
        repr(ctx.execute([clang, "--version"]).stdout.splitlines()[0]),
    ))

device_toolchain = repository_rule(
    implementation = _impl,
    environ = ["HOME", "LOCKSTEP_DEVICE_CLANG", "LOCKSTEP_LLD"],
    configure = True,
)
