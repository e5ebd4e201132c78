"""A test that is a shell script. Bazel 9 has no sh_test, and its replacement is a download."""

load("@lockstep_host_toolchain//:toolchain.bzl", "IS_PINNED", "PREFIX")

visibility("//...")

def _impl(ctx):
    script = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = script, target_file = ctx.file.src, is_executable = True)
    return [
        DefaultInfo(executable = script, runfiles = ctx.runfiles(ctx.files.data)),
        RunEnvironmentInfo({
            "LOCKSTEP_PINNED_COMPILER": "1" if IS_PINNED else "",
            "PATH": PREFIX + "/bin:/usr/bin:/bin",
        }),
    ]

script_test = rule(
    implementation = _impl,
    doc = "Runs `src` among the files of `data`, with LLVM's tools on its PATH.",
    attrs = {"data": attr.label_list(allow_files = True), "src": attr.label(mandatory = True, allow_single_file = True)},
    test = True,
)
