"""Repositories for libraries that are installed on the machine."""

def _library(name, **attributes):
    fields = "".join(["{} = {}, ".format(key, repr(value)) for key, value in attributes.items()])
    return 'cc_library(name = "{}", {}visibility = ["//visibility:public"])\n'.format(name, fields)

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
    for package, targets in _ABSEIL.items():
        ctx.file("absl/{}/BUILD".format(package), "".join([
            _library(
                name,
                linkopts = ctx.execute(["pkg-config", "--libs", "absl_" + module]).stdout.strip().split(" "),
            )
            for name, module in targets.items()
        ]))

system_abseil = repository_rule(implementation = _abseil_impl, configure = True)

def _googletest_impl(ctx):
    ctx.file(
        "BUILD",
        _library("gtest", linkopts = ["-lgmock", "-lgtest", "-pthread"]) +
        _library("gtest_main", linkopts = ["-lgmock_main"], deps = [":gtest"]),
    )

system_googletest = repository_rule(implementation = _googletest_impl, configure = True)

def _json_impl(ctx):
    ctx.file("BUILD", _library("json"))

system_json = repository_rule(implementation = _json_impl, configure = True)

def _hip_impl(ctx):
    ctx.file(
        "BUILD",
        _library("headers", defines = ["__HIP_PLATFORM_AMD__"]) +
        _library("runtime", linkopts = ["-lamdhip64"], deps = [":headers"]),
    )

system_hip = repository_rule(implementation = _hip_impl, configure = True)

def _llvm_impl(ctx):
    ctx.symlink("/usr/include/llvm-22/llvm", "include/llvm")
    ctx.symlink("/usr/include/llvm-c-22/llvm-c", "include/llvm-c")
    ctx.file("BUILD", """cc_library(
    name = "llvm",
    hdrs = glob(["include/**"]),
    includes = ["include"],
    linkopts = ["-L/usr/lib/llvm-22/lib", "-lLLVM-22"],
    visibility = ["//visibility:public"],
)
""")

system_llvm = repository_rule(implementation = _llvm_impl, configure = True)

def _native_rules_impl(ctx):
    ctx.file(ctx.attr.package + "/BUILD")
    ctx.file(ctx.attr.package + "/defs.bzl", "".join([
        "def {0}(**kwargs):\n    native.{0}(**kwargs)\n".format(name)
        for name in ctx.attr.rules
    ]))

native_rules = repository_rule(
    implementation = _native_rules_impl,
    attrs = {"package": attr.string(), "rules": attr.string_list()},
)
