"""What clang_tidy.bzl needs of the pinned environment, in a repository that only linting fetches."""

load(":environment.bzl", "CACHE_VARIABLES", "pinned")

visibility("//...")

_BUILD = """
load("{rules}", "precompiled_headers")

precompiled_headers()
"""

def _impl(ctx):
    ctx.file("BUILD", _BUILD.format(rules = Label(":clang_tidy.bzl")))
    ctx.file("prefixes.bzl", "BUILD_PREFIX = {}\nLINT_PREFIX = {}\n".format(repr(pinned(ctx, "build")), repr(pinned(ctx, "lint"))))

clang_tidy_repository = repository_rule(implementation = _impl, environ = CACHE_VARIABLES, local = True)
