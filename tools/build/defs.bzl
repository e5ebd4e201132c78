"""For kernels outside Lockstep that build on its device API. See docs/async-copy.md."""

load(":code_object.bzl", _code_object = "code_object")

visibility("public")

code_object = _code_object
