"""Runs clang-tidy as build actions, so that only sources whose inputs changed are checked again.

The output group `clang_tidy` checks all sources of a target, and `clang_tidy/<path>` one of them.
"""

load(":code_object.bzl", "DeviceSourceInfo", "include_flags")

visibility("private")

def _check(ctx, source, flags, headers):
    stamp = ctx.actions.declare_file("_clang_tidy/{}/{}.ok".format(ctx.label.name, source.short_path))
    ctx.actions.run_shell(
        command = 'clang-tidy-22 --quiet "${@:2}" && touch "$1"',
        arguments = [stamp.path, "--config-file=" + ctx.file._config.path, source.path, "--"] + flags,
        inputs = depset([source, ctx.file._config], transitive = [headers]),
        outputs = [stamp],
        mnemonic = "ClangTidy",
        progress_message = "Linting " + source.short_path,
        use_default_shell_env = True,
    )
    return stamp

def _impl(target, ctx):
    if DeviceSourceInfo in target:
        info = target[DeviceSourceInfo]

        # Unlike clang 23, clang 22 would wrap the standard headers in ones that need HIP's.
        sources, flags, headers = [info.source], info.flags + ["-nohipwrapperinc"], info.headers
    elif CcInfo in target and hasattr(ctx.rule.attr, "copts"):
        context = cc_common.merge_compilation_contexts(compilation_contexts = [
            library[CcInfo].compilation_context
            for library in [target] + getattr(ctx.rule.attr, "implementation_deps", [])
        ])
        sources = [file for file in ctx.rule.files.srcs if file.extension == "cc"]
        flags = ctx.rule.attr.copts + include_flags(context) + ["-D" + name for name in ctx.rule.attr.local_defines]
        headers = depset(
            [file for file in ctx.rule.files.srcs if file.extension != "cc"],
            transitive = [context.headers],
        )
    else:
        return []

    # The build reports compiler warnings, and without carets clang does not count suppressed ones.
    flags = flags + ["-w", "-fno-caret-diagnostics"]
    stamps = {file.short_path: _check(ctx, file, flags, headers) for file in sources if file.is_source}
    return [OutputGroupInfo(
        clang_tidy = depset(stamps.values()),
        **{"clang_tidy/" + path: depset([stamp]) for path, stamp in stamps.items()}
    )]

clang_tidy = aspect(
    implementation = _impl,
    attrs = {"_config": attr.label(default = "//:.clang-tidy", allow_single_file = True)},
)
