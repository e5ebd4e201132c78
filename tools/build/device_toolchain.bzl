"""Finds the compiler and linker for device code."""

load(":find.bzl", "find_program", "run")

visibility("private")

# A test of schedules has `tuned` among its data, and is then skipped with clang 22.
_BUILD = """
load("@rules_cc//cc:defs.bzl", "cc_library")
package(default_visibility = ["//visibility:public"])
cc_library(name = "version", hdrs = ["device_clang.h"])
constraint_setting(name = "compiler")
constraint_value(name = "other_compiler", constraint_setting = ":compiler")
filegroup(name = "tuned", target_compatible_with = {})
"""

def _impl(ctx):
    environ = ctx.os.environ
    cache = (environ.get("XDG_CACHE_HOME") or environ.get("HOME", "") + "/.cache") + "/lockstep"
    installed = cache + "/clang-23.1.3"
    candidates = ["clang-23"]
    if not ctx.path(installed + ".incomplete").exists:
        candidates.insert(0, installed + "/bin/clang-23")
    clang = find_program(ctx, "clang 23, which compiles the kernels", "LOCKSTEP_DEVICE_CLANG", candidates)
    lld = find_program(ctx, "lld 22 or later, which links the kernels", "LOCKSTEP_LLD", [
        "/usr/lib/llvm-22/bin/lld",
        "/usr/lib/llvm-23/bin/lld",
    ])
    if lld.basename != "lld":
        fail("LOCKSTEP_LLD is {}, but clang only runs a linker whose file is named lld.".format(lld))
    if "amdgcn" not in run(ctx, [clang, "--print-targets"]):
        fail("{} was built without the AMDGPU target. Set LOCKSTEP_DEVICE_CLANG to another.".format(clang))

    version = run(ctx, [clang, "--version"]).splitlines()[0]
    major = int(run(ctx, [clang, "-dumpversion"]).partition(".")[0])
    if major < 22:
        fail("{} is {}, and the kernels need clang 22 or later.".format(clang, version))

    ctx.file("device_clang.h", "#pragma once\nnamespace lockstep {{ inline constexpr int kDeviceClangMajor = {}; }}\n".format(major))
    ctx.file("BUILD", _BUILD.format(["other_compiler"] if major == 22 else []))
    ctx.file("toolchain.bzl", "".join(["{} = {}\n".format(name, repr(value)) for name, value in {
        "CLANG": str(clang),
        "IS_CLANG_22": major == 22,
        "LLD_DIRECTORY": str(lld.dirname),
        "VERSION": version,
    }.items()]))

device_toolchain = repository_rule(
    implementation = _impl,
    environ = ["HOME", "LOCKSTEP_DEVICE_CLANG", "LOCKSTEP_LLD", "XDG_CACHE_HOME"],
    configure = True,
    # Looks again whenever Bazel starts, so that a compiler upgraded in place is noticed.
    local = True,
)
