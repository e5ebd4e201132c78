"""Bazel's built-in rules, under the names of the repositories that it would otherwise download."""

visibility("private")

def _macros(names):
    return "".join(["def {0}(**kwargs):\n    native.{0}(**kwargs)\n".format(name) for name in names])

def _globals(names):
    return "load('//:builtins.bzl', 'BUILTINS')\n" + "".join(["{0} = BUILTINS.{0}\n".format(name) for name in names])

def _from_bazel(label, names):
    return "load('@bazel_tools//tools/{}', {})\n".format(label, ", ".join(["_{0} = '{0}'".format(name) for name in names])) + "".join([
        "{0} = _{0}\n".format(name)
        for name in names
    ])

_CC_RULES = ["cc_binary", "cc_import", "cc_library", "cc_shared_library", "cc_test"]

RULES_CC = {
    "builtins.bzl": "BUILTINS = struct(CcInfo = CcInfo, cc_common = cc_common)\n",
    "cc/action_names.bzl": _from_bazel("build_defs/cc:action_names.bzl", ["ACTION_NAMES"]),
    "cc/cc_toolchain_config_lib.bzl": _from_bazel("cpp:cc_toolchain_config_lib.bzl", ["feature", "flag_group", "flag_set", "tool_path"]),
    "cc/common/cc_common.bzl": _globals(["cc_common"]),
    "cc/common/cc_info.bzl": _globals(["CcInfo"]),
    "cc/defs.bzl": _globals(["CcInfo", "cc_common"]) + _macros(_CC_RULES + ["cc_proto_library", "cc_toolchain", "cc_toolchain_suite", "objc_library"]),
} | {"cc/{}.bzl".format(name): _macros([name]) for name in _CC_RULES}

RULES_PYTHON = {"python/defs.bzl": _macros(["py_binary", "py_library", "py_test"])}

# Bazel's own toolchains load this of it, to describe their .bzl files.
SKYLIB = {"bzl_library.bzl": "def bzl_library(deps = [], **kwargs):\n    native.filegroup(**kwargs)\n"}

def _impl(ctx):
    for path, text in ctx.attr.files.items():
        ctx.file(path, text)
        ctx.file(str(ctx.path(path).dirname) + "/BUILD")

builtin_rules = repository_rule(implementation = _impl, attrs = {"files": attr.string_dict()})
