"""Build settings of the simulator."""

load("//tools/build:cc.bzl", "lockstep_cc_library")

visibility("//...")

# Lane loops are written for the vectoriser. Unoptimised they are too slow for any test, so this
# holds in every compilation mode.
_COPTS = ["-O2", "-fno-math-errno"] + select({
    Label("@bazel_tools//src/conditions:linux_x86_64"): ["-march=x86-64-v3"],
    "//conditions:default": [],
})

def sim_library(name, copts = [], **kwargs):
    lockstep_cc_library(name = name, copts = _COPTS + copts, **kwargs)
