"""Repositories for the libraries of the pinned environment.

Bazel evaluates each only when a target needs it. They are `local`, so that a deleted cache is
filled again when Bazel next starts.
"""

load(":environment.bzl", "CACHE_VARIABLES", "pinned", "program", "run", "write_libraries")

visibility("private")

def _take_headers(ctx, include, directories):
    for directory in directories:
        ctx.symlink(include + "/" + directory, "include/" + directory)

# The pinned shared libraries need a newer C++ library than the machine may have. It lies beside
# them, where the program finds it.
def _shared(directory, names):
    return ["{}/lib{}.so".format(directory, name) for name in names] + ["-Wl,-rpath," + directory, "-Wl,--allow-shlib-undefined"]

_ABSEIL_TARGETS = {
    "algorithm": ["container"],
    "base": ["core_headers"],
    "cleanup": ["cleanup"],
    "container": ["flat_hash_map", "flat_hash_set", "inlined_vector"],
    "flags": ["flag", "parse", "usage"],
    "functional": ["function_ref"],
    "status": ["status", "statusor"],
    "strings": ["str_format", "strings"],
    "synchronization": ["synchronization"],
    "time": ["time"],
    "types": ["span"],
}

def _abseil_impl(ctx):
    prefix = pinned(ctx, "build")
    _take_headers(ctx, prefix + "/include", ["absl"])
    archives = sorted([str(file) for file in ctx.path(prefix + "/lib").readdir() if file.basename.startswith("libabsl_")])

    # The linker takes from the archives only what is used.
    linkopts = ["-Wl,--start-group"] + archives + ["-Wl,--end-group", "-pthread"]
    write_libraries(ctx, "", {"all_of_abseil": {"include": True, "linkopts": linkopts}})
    for package, names in _ABSEIL_TARGETS.items():
        write_libraries(ctx, "absl/" + package, {name: {"deps": ["//:all_of_abseil"]} for name in names})

abseil = repository_rule(implementation = _abseil_impl, environ = CACHE_VARIABLES, local = True)

def _googletest_impl(ctx):
    prefix = pinned(ctx, "build")
    _take_headers(ctx, prefix + "/include", ["gmock", "gtest"])
    write_libraries(ctx, "", {
        "gtest": {"include": True, "linkopts": _shared(prefix + "/lib", ["gmock", "gtest"]) + ["-pthread"]},
        "gtest_main": {"deps": [":gtest"], "linkopts": [prefix + "/lib/libgmock_main.so"]},
    })

googletest = repository_rule(implementation = _googletest_impl, environ = CACHE_VARIABLES, local = True)

def _json_impl(ctx):
    _take_headers(ctx, pinned(ctx, "build") + "/include", ["nlohmann"])
    write_libraries(ctx, "", {"json": {"include": True}})

nlohmann_json = repository_rule(implementation = _json_impl, environ = CACHE_VARIABLES, local = True)

def _llvm_impl(ctx):
    config = program(ctx, "LOCKSTEP_LLVM_CONFIG", "llvm-config")
    include, directory = run(ctx, [config, "--includedir"]), run(ctx, [config, "--libdir"])
    if not ctx.path(include + "/llvm-c/Core.h").exists:
        fail("\nLOCKSTEP_LLVM_CONFIG names an LLVM whose headers are not in {}.".format(include))
    _take_headers(ctx, include, ["llvm", "llvm-c"])
    shared = _shared(directory, [run(ctx, [config, "--link-shared", "--libs"]).removeprefix("-l")])

    # Only the pinned compiler is sure to have a C++ library that suits the pinned archives.
    static = shared
    if not ctx.os.environ.get("CC") and not ctx.os.environ.get("LOCKSTEP_LLVM_CONFIG"):
        archives = run(ctx, [config, "--link-static", "--libnames", "amdgpudisassembler", "object"])
        static = [directory + "/" + name for name in archives.split(" ")] + ["-ldl", "-pthread"]
    write_libraries(ctx, "", {"llvm": {"include": True, "linkopts": shared}, "static": {"linkopts": static}})

llvm = repository_rule(
    implementation = _llvm_impl,
    doc = "LLVM, with which the simulator decodes. `:static` is its disassembler, to be linked into a library.",
    environ = CACHE_VARIABLES + ["CC", "LOCKSTEP_LLVM_CONFIG"],
    local = True,
)
