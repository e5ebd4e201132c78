"""Finds the code objects that a library embeds."""

load("//tools/build:code_object.bzl", "DeviceSourceInfo")

visibility("//...")

_CodeObjectsInfo = provider(doc = "The code objects below a target.", fields = ["files"])

_EDGES = ["deps", "src", "srcs"]

def _collect_impl(target, ctx):
    if DeviceSourceInfo in target:
        return [_CodeObjectsInfo(files = target[DefaultInfo].files)]
    below = []
    for edge in _EDGES:
        value = getattr(ctx.rule.attr, edge, [])
        below += value if type(value) == "list" else [value]
    files = [t[_CodeObjectsInfo].files for t in below if type(t) == "Target" and _CodeObjectsInfo in t]
    return [_CodeObjectsInfo(files = depset(transitive = files))]

_collect = aspect(
    implementation = _collect_impl,
    attr_aspects = _EDGES,
    apply_to_generating_rules = True,
)

def _code_objects_of_impl(ctx):
    files = ctx.attr.library[_CodeObjectsInfo].files
    return [DefaultInfo(files = files, runfiles = ctx.runfiles(transitive_files = files))]

code_objects_of = rule(
    implementation = _code_objects_of_impl,
    attrs = {"library": attr.label(mandatory = True, aspects = [_collect])},
)
