"""Repositories for libraries that are installed on the machine.

Bazel evaluates each only when a target needs it, so a consumer of the kernels needs neither LLVM
nor GoogleTest nor the JSON library.
"""

load(":find.bzl", "fail_missing", "find_program", "run")

visibility("private")

# Bazel 9 has no built-in C++ rules.
_LOAD = 'load("@rules_cc//cc:defs.bzl", "cc_library")\n'

def _library(name, **attributes):
    fields = "".join(["{} = {}, ".format(key, value) for key, value in attributes.items()])
    return 'cc_library(name = "{}", {}visibility = ["//visibility:public"])\n'.format(name, fields)

def _need_file(ctx, path, package):
    if not ctx.path(path).exists:
        fail_missing(
            "{} (Debian package {})".format(path, package),
            "declare your own @{} before lockstep_dependencies()".format(ctx.name),
        )

# Bazel package, then target and its pkg-config module.
_ABSEIL = {
    "algorithm": {"container": "algorithm_container"},
    "base": {"core_headers": "core_headers"},
    "cleanup": {"cleanup": "cleanup"},
    "container": {
        "flat_hash_map": "flat_hash_map",
        "flat_hash_set": "flat_hash_set",
        "inlined_vector": "inlined_vector",
    },
    "flags": {"flag": "flags", "parse": "flags_parse", "usage": "flags_usage"},
    "functional": {"function_ref": "function_ref"},
    "status": {"status": "status", "statusor": "statusor"},
    "strings": {"str_format": "str_format", "strings": "strings"},
    "synchronization": {"synchronization": "synchronization"},
    "time": {"time": "time"},
    "types": {"span": "span"},
}

def _abseil_impl(ctx):
    _need_file(ctx, "/usr/include/absl/status/status.h", "libabsl-dev")
    pkg_config = find_program(ctx, "pkg-config", "PKG_CONFIG", ["pkg-config"])
    for package, targets in _ABSEIL.items():
        ctx.file("absl/{}/BUILD".format(package), _LOAD + "".join([
            _library(name, linkopts = run(ctx, [pkg_config, "--libs", "absl_" + module]).split(" "))
            for name, module in targets.items()
        ]))

system_abseil = repository_rule(implementation = _abseil_impl, environ = ["PKG_CONFIG"], configure = True)

def _googletest_impl(ctx):
    _need_file(ctx, "/usr/include/gtest/gtest.h", "libgtest-dev")
    _need_file(ctx, "/usr/include/gmock/gmock.h", "libgmock-dev")
    ctx.file(
        "BUILD",
        _LOAD + _library("gtest", linkopts = ["-lgmock", "-lgtest", "-pthread"]) +
        _library("gtest_main", linkopts = ["-lgmock_main"], deps = [":gtest"]),
    )

system_googletest = repository_rule(implementation = _googletest_impl, configure = True)

def _json_impl(ctx):
    _need_file(ctx, "/usr/include/nlohmann/json.hpp", "nlohmann-json3-dev")
    ctx.file("BUILD", _LOAD + _library("json"))

system_json = repository_rule(implementation = _json_impl, configure = True)

_HIP_HEADER = "/include/hip/hip_runtime_api.h"

def _hip_impl(ctx):
    chosen = ctx.os.environ.get("ROCM_PATH")
    roots = [root for root in ([chosen] if chosen else ["/opt/rocm", "/usr"]) if ctx.path(root + _HIP_HEADER).exists]
    if not roots and chosen:
        fail("\nROCM_PATH is {}, which has no {}.".format(chosen, _HIP_HEADER[1:]))
    if not roots:
        fail_missing("the HIP runtime in /opt/rocm or /usr (Debian package libamdhip64-dev)", "set ROCM_PATH")

    headers = {"defines": ["__HIP_PLATFORM_AMD__"]}
    linkopts = ["-lamdhip64"]
    if roots[0] != "/usr":
        ctx.symlink(roots[0] + "/include/hip", "include/hip")
        headers.update(hdrs = 'glob(["include/**"])', includes = ["include"])

        # By its path, or a ROCm without the library would get the system's, of another version.
        directory = roots[0] + ("/lib64" if ctx.path(roots[0] + "/lib64/libamdhip64.so").exists else "/lib")
        linkopts = [directory + "/libamdhip64.so", "-Wl,-rpath," + directory]
    ctx.file("BUILD", _LOAD + _library("headers", **headers) + _library("runtime", linkopts = linkopts, deps = [":headers"]))

system_hip = repository_rule(
    implementation = _hip_impl,
    environ = ["ROCM_PATH"],
    configure = True,
    # Looks again whenever Bazel starts, so that a ROCm installed since is noticed.
    local = True,
)

def _llvm_impl(ctx):
    what = "LLVM 22, with which the simulator decodes instructions"
    config = find_program(ctx, what, "LOCKSTEP_LLVM_CONFIG", ["llvm-config-22"])
    include = run(ctx, [config, "--includedir"])
    if not ctx.path(include + "/llvm-c/Core.h").exists:
        fail_missing("LLVM's headers in {} (Debian package llvm-22-dev)".format(include), "set LOCKSTEP_LLVM_CONFIG")
    for directory in ["llvm", "llvm-c"]:
        ctx.symlink(include + "/" + directory, "include/" + directory)
    libraries = run(ctx, [config, "--libdir"])
    ctx.file("BUILD", _LOAD + _library(
        "llvm",
        hdrs = 'glob(["include/**"])',
        includes = ["include"],
        linkopts = ["-L" + libraries, "-Wl,-rpath," + libraries, run(ctx, [config, "--link-shared", "--libs"])],
    ))

system_llvm = repository_rule(implementation = _llvm_impl, environ = ["LOCKSTEP_LLVM_CONFIG"], configure = True)

def _system_rules_impl(ctx):
    _need_file(ctx, ctx.attr.path, ctx.attr.debian_package)
    for entry in ctx.path(ctx.attr.path).readdir():
        ctx.symlink(entry, entry.basename)

system_rules = repository_rule(
    implementation = _system_rules_impl,
    doc = "Bazel rules from a Debian package.",
    attrs = {"debian_package": attr.string(), "path": attr.string()},
    local = True,
)

def _native_rules_impl(ctx):
    ctx.file(ctx.attr.package + "/BUILD")
    ctx.file(ctx.attr.package + "/defs.bzl", "".join([
        "def {0}(**kwargs):\n    native.{0}(**kwargs)\n".format(name)
        for name in ctx.attr.rules
    ]))

native_rules = repository_rule(
    implementation = _native_rules_impl,
    doc = "Re-exports built-in rules under a name that Bazel loads and would otherwise download.",
    attrs = {"package": attr.string(), "rules": attr.string_list()},
)
