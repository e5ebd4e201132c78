"""Offers the pinned clang as Bazel's C++ toolchain, unless CC names another compiler."""

load(":environment.bzl", "CACHE_VARIABLES", "pinned")

visibility("private")

_BUILD = """
load("{config}", "pinned_cc_toolchain")

pinned_cc_toolchain(name = "pinned", prefix = {prefix})
"""

def _impl(ctx):
    prefix, is_pinned = pinned(ctx, "build"), not ctx.os.environ.get("CC")

    # With no toolchain here, Bazel configures its own from CC.
    ctx.file("BUILD", _BUILD.format(config = Label(":cc_toolchain.bzl"), prefix = repr(prefix)) if is_pinned else "")
    ctx.file("toolchain.bzl", "PREFIX = {}\nIS_PINNED = {}\n".format(repr(prefix), is_pinned))

host_toolchain = repository_rule(implementation = _impl, environ = CACHE_VARIABLES + ["CC"], local = True)
