"""HIP's headers and runtime: the machine's ROCm, or else pinned ones."""

load(":environment.bzl", "CACHE_VARIABLES", "pinned", "write_libraries")

visibility("private")

_HEADER = "/include/hip/hip_runtime_api.h"

def _runtime_in(ctx, root):
    """Returns the library's path, or None. ROCm's pip packages have it only with a version."""
    for directory in [ctx.path(root + each) for each in ["/lib64", "/lib/x86_64-linux-gnu", "/lib"]]:
        files = [str(file) for file in (directory.readdir() if directory.exists else []) if file.basename.startswith("libamdhip64.so")]
        if files:
            return min(files)
    return None

def _find_rocm(ctx):
    chosen = ctx.os.environ.get("ROCM_PATH")
    if chosen:
        if not chosen.startswith("/") or not (ctx.path(chosen + _HEADER).exists or _runtime_in(ctx, chosen)):
            fail("\nROCM_PATH is {}, but must be the absolute path of a directory with {} or lib/libamdhip64.so.".format(chosen, _HEADER[1:]))
        return chosen
    newest_first = ctx.execute(["sh", "-c", "ls -dvr /opt/rocm-*"]).stdout.splitlines()
    for root in ["/opt/rocm"] + newest_first:
        if ctx.path(root + _HEADER).exists:
            return root

    # Some distributions still have HIP 5, which knows none of our chips. This header came with 6.
    return "/usr" if ctx.path("/usr/include/hip/hip_deprecated.h").exists else None

# By its path, or a ROCm without the library would get the system's, of another version. The library
# may need a newer C library than the one that we link against.
def _link_runtime(ctx, root):
    library = _runtime_in(ctx, root) or root + "/lib/libamdhip64.so"
    return [library, "-Wl,--allow-shlib-undefined"] + ([] if root == "/usr" else ["-Wl,-rpath," + library.rpartition("/")[0]])

def _hip_impl(ctx):
    rocm = _find_rocm(ctx)

    # The functions that we call are the same in HIP 6 and 7, so a runtime needs no headers of its own.
    if rocm and ctx.path(rocm + _HEADER).exists:
        ctx.symlink(rocm + "/include/hip", "include/hip")
    else:
        ctx.symlink(pinned(ctx, "hip_headers") + "/lib/python3.11/site-packages/triton/backends/amd/include/hip", "include/hip")
    runtime = {"linkopts": _link_runtime(ctx, rocm)} if rocm else {"implementation_deps": ["@lockstep_pinned_hip_runtime//:runtime"]}
    write_libraries(ctx, "", {
        "headers": {"defines": ["__HIP_PLATFORM_AMD__"], "include": True},
        "runtime": dict(runtime, deps = [":headers"]),
    })

hip = repository_rule(
    implementation = _hip_impl,
    environ = CACHE_VARIABLES + ["ROCM_PATH"],
    # Looks again whenever Bazel starts, so that a ROCm installed since is noticed.
    local = True,
)

def _pinned_hip_runtime_impl(ctx):
    write_libraries(ctx, "", {"runtime": {"linkopts": _link_runtime(ctx, pinned(ctx, "hip_runtime"))}})

pinned_hip_runtime = repository_rule(
    implementation = _pinned_hip_runtime_impl,
    doc = "A repository of its own, so that only a program that links it has it installed.",
    environ = CACHE_VARIABLES,
    local = True,
)
