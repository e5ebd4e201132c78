"""Stands in for the rules that Bazel 8 and 9 download. C++ targets only pass on their headers.

That is enough to analyse Lockstep's own rules, and to compile a kernel.
"""

CcInfo = provider(doc = "The headers of a library.", fields = ["compilation_context"])

_FIELDS = ["defines", "headers", "includes", "quote_includes", "system_includes"]

def _merge(compilation_contexts, **direct):
    return struct(**{
        name: depset(direct.get(name), transitive = [getattr(context, name) for context in compilation_contexts])
        for name in _FIELDS
    })

cc_common = struct(merge_compilation_contexts = _merge)

def _headers_impl(ctx):
    contexts = [dep[CcInfo].compilation_context for dep in ctx.attr.deps]
    return [CcInfo(compilation_context = _merge(contexts, headers = ctx.files.hdrs, quote_includes = [ctx.label.workspace_root or "."]))]

_headers = rule(
    implementation = _headers_impl,
    attrs = {name: attr.label_list(allow_files = True) for name in ["deps", "hdrs", "implementation_deps", "srcs"]},
)

def cc_library(name, **kwargs):
    kept = ["deps", "hdrs", "implementation_deps", "srcs", "tags", "testonly", "visibility"]
    _headers(name = name, **{key: value for key, value in kwargs.items() if key in kept})

def _nothing():
    pass

cc_binary = cc_library
cc_test = cc_library
sh_binary = cc_library

MSVC_ENVVARS = []
bazel_features_deps = _nothing
cc_configure = _nothing
protobuf_deps = _nothing
py_repositories = _nothing
rules_java_dependencies = _nothing
rules_java_toolchains = _nothing
