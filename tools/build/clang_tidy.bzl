"""Runs clang-tidy as build actions, so that only sources whose inputs changed are checked again.

| Output group | Checks |
|---|---|
| `clang_tidy` | every source, and for each chip every line of device code |
| `clang_tidy_tables` | the kernel tables that only instantiate those lines again |
| `clang_tidy/<path>` | that source, or the sources of its package that can include that header |
"""

load("@lockstep_clang_tidy//:prefixes.bzl", "BUILD_PREFIX", "LINT_PREFIX")
load("@rules_cc//cc:defs.bzl", "CcInfo", "cc_common")
load(":code_object.bzl", "DeviceSourceInfo", "include_flags")

# For the repository that clang_tidy_repository.bzl writes.
visibility("public")

_FLAGS = [
    "--sysroot={}/x86_64-conda-linux-gnu/sysroot".format(BUILD_PREFIX),
    "--gcc-toolchain=" + BUILD_PREFIX,
    # The build reports compiler warnings, and without carets clang does not count suppressed ones.
    "-w",
    "-fno-caret-diagnostics",
]

# A precompiled header serves only the flags that it was made with, so all host code gets these.
_HOST_FLAGS = _FLAGS + ["-std=c++20", "-march=x86-64-v3"]

# It also holds absolute paths, and these are the same in every sandbox.
_ENVIRONMENT = {"PWD": "/proc/self/cwd"}

# The linter is clang 22. That would wrap the standard headers in ones that need HIP's, and its
# tensor load has an operand less.
_LIKE_CLANG_23 = [
    "-nohipwrapperinc",
    "-D{0}(a,b,c,d,e,f)={0}(a,b,c,d,f)".format("__builtin_amdgcn_tensor_load_to_lds"),
]

_FURTHER_TABLES = [
    "-DLOCKSTEP_TABLE=LOCKSTEP_{}_KERNELS".format(table)
    for table in ["ATTENTION_64", "ATTENTION_192", "ATTENTION_256", "GEMM_NARROW", "GEMM_BLOCK_SCALED", "GEMM_STREAM"]
]

# Parsing these would be more than half of the work on a typical source.
_COMMON_HEADERS = """
    algorithm array bit cmath cstdint cstdio cstring filesystem functional limits map memory numbers
    numeric optional set span string string_view utility variant vector hip/hip_runtime_api.h
    absl/status/statusor.h absl/strings/ascii.h absl/strings/match.h absl/strings/numbers.h
    absl/strings/str_cat.h absl/strings/str_format.h absl/strings/str_join.h
    absl/strings/str_replace.h absl/strings/str_split.h
""".replace("\n", " ").split(" ")

_GOOGLETEST = Label("@com_google_googletest//:gtest")

_PrecompiledInfo = provider(doc = "A precompiled header, and what it was made of.", fields = ["flags", "inputs"])

def _context_of(libraries):
    return cc_common.merge_compilation_contexts(compilation_contexts = [each[CcInfo].compilation_context for each in libraries])

def _precompile_impl(ctx):
    context = _context_of(ctx.attr.deps)
    source, output = [ctx.actions.declare_file(ctx.label.name + extension) for extension in [".h", ".pch"]]
    ctx.actions.write(source, "".join(["#include <{}>\n".format(name) for name in ctx.attr.headers if name]))
    ctx.actions.run(
        executable = LINT_PREFIX + "/bin/clang-22",
        arguments = _HOST_FLAGS + include_flags(context) + ["-Xclang", "-fno-pch-timestamp", "-fpch-instantiate-templates"] +
                    ["-x", "c++-header", source.path, "-o", output.path],
        inputs = depset([source], transitive = [context.headers]),
        outputs = [output],
        env = _ENVIRONMENT,
        mnemonic = "PrecompileHeaders",
    )
    return [_PrecompiledInfo(flags = ["-include-pch", output.path], inputs = depset([source, output], transitive = [context.headers]))]

_precompile = rule(
    implementation = _precompile_impl,
    attrs = {"deps": attr.label_list(providers = [CcInfo]), "headers": attr.string_list()},
)

# buildifier: disable=unnamed-macro
def precompiled_headers():
    deps = ["@com_google_absl//absl/status:statusor", "@com_google_absl//absl/strings", "@com_google_absl//absl/strings:str_format", "@lockstep_hip//:headers"]
    _precompile(name = "common", headers = _COMMON_HEADERS, deps = deps, visibility = ["//visibility:public"])
    _precompile(name = "test", headers = _COMMON_HEADERS + ["gmock/gmock.h"], deps = deps + [_GOOGLETEST], visibility = ["//visibility:public"])

def _check(ctx, source, flags, inputs):
    stamp = ctx.actions.declare_file("_clang_tidy/{}/{}.ok".format(ctx.label.name, source.short_path))
    ctx.actions.run_shell(
        command = 'found=$("${@:2}") && : >"$1" || { echo "${found//"$PWD/"}"; exit 1; }',
        arguments = [stamp.path, LINT_PREFIX + "/bin/clang-tidy", "--quiet", "--config-file=" + ctx.file._config.path, source.path, "--"] + flags,
        inputs = depset([source, ctx.file._config], transitive = inputs),
        outputs = [stamp],
        env = _ENVIRONMENT,
        mnemonic = "ClangTidy",
        progress_message = "Linting {} of {}".format(source.short_path, ctx.label),
    )
    return stamp

def _impl(target, ctx):
    if DeviceSourceInfo in target:
        info = target[DeviceSourceInfo]

        flags = _FLAGS + info.flags + _LIKE_CLANG_23
        sources, headers, inputs = [info.source], info.headers, [info.headers]
    elif CcInfo in target and hasattr(ctx.rule.attr, "copts"):
        context = _context_of([target] + getattr(ctx.rule.attr, "implementation_deps", []))
        is_test = any([_GOOGLETEST.workspace_name in path for path in context.system_includes.to_list()])
        precompiled = (ctx.attr._test if is_test else ctx.attr._common)[_PrecompiledInfo]
        flags = _HOST_FLAGS + precompiled.flags + include_flags(context) + ["-D" + name for name in ctx.rule.attr.local_defines]
        flags += [flag for flag in ctx.rule.attr.copts if flag[:2] in ["-D", "-I", "-U"]]
        sources = [file for file in ctx.rule.files.srcs if file.extension == "cc" and file.is_source]
        headers = depset([file for file in ctx.rule.files.srcs if file.extension == "h"], transitive = [context.headers])
        inputs = [headers, precompiled.inputs]
    else:
        return []

    stamps = {source: _check(ctx, source, flags, inputs) for source in sources}
    everything = depset(stamps.values())
    if any([flag in _FURTHER_TABLES for flag in flags]):
        return [OutputGroupInfo(clang_tidy_tables = everything)]
    packages = [ctx.label.package] + [source.owner.package for source in sources]
    groups = {file: everything for file in headers.to_list() if not file.owner.workspace_name and file.owner.package in packages}
    groups |= {source: depset([stamp]) for source, stamp in stamps.items()}
    return [OutputGroupInfo(clang_tidy = everything, **{"clang_tidy/" + file.short_path: group for file, group in groups.items()})]

clang_tidy = aspect(
    implementation = _impl,
    attrs = {
        "_common": attr.label(default = "@lockstep_clang_tidy//:common"),
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
        "_test": attr.label(default = "@lockstep_clang_tidy//:test"),
    },
)
