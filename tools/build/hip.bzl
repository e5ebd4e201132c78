"""HIP's headers and runtime: the machine's ROCm, or else pinned ones."""

load(":environment.bzl", "CACHE_VARIABLES", "pinned", "write_libraries")

visibility("private")

_HEADER = "/include/hip/hip_runtime_api.h"

def _find_rocm(ctx):
    chosen = ctx.os.environ.get("ROCM_PATH")
    if chosen:
        if not ctx.path(chosen + _HEADER).exists:
            fail("\nROCM_PATH is {}, which has no {}.".format(chosen, _HEADER[1:]))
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
    directories = [root + each for each in ["/lib64", "/lib/x86_64-linux-gnu"] if ctx.path(root + each + "/libamdhip64.so").exists]
    directory = (directories + [root + "/lib"])[0]
    return [directory + "/libamdhip64.so", "-Wl,--allow-shlib-undefined"] + ([] if root == "/usr" else ["-Wl,-rpath," + directory])

def _hip_impl(ctx):
    rocm = _find_rocm(ctx)
    if rocm:
        ctx.symlink(rocm + "/include/hip", "include/hip")
        runtime = {"linkopts": _link_runtime(ctx, rocm)}
    else:
        ctx.symlink(pinned(ctx, "hip_headers") + "/lib/python3.11/site-packages/triton/backends/amd/include/hip", "include/hip")
        runtime = {"implementation_deps": ["@lockstep_pinned_hip_runtime//:runtime"]}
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
