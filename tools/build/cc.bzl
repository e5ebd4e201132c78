"""C++ rules that carry the project's flags, so that no .bazelrc is needed to build them."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

visibility("//...")

WARNINGS = ["-Wall", "-Wextra", "-Wno-missing-field-initializers"] + select({
    Label("//tools/build:strict"): ["-Werror"],
    "//conditions:default": [],
})

# Contraction would make host results depend on the CPU that they were compiled for.
_COPTS = ["-std=c++20", "-ffp-contract=off"] + WARNINGS

def lockstep_cc_library(name, copts = [], **kwargs):
    cc_library(name = name, copts = _COPTS + copts, **kwargs)

def lockstep_cc_binary(name, copts = [], **kwargs):
    cc_binary(name = name, copts = _COPTS + copts, **kwargs)

def lockstep_cc_test(name, copts = [], deps = [], size = "small", **kwargs):
    """A GoogleTest binary."""
    cc_test(
        name = name,
        size = size,
        # Optimising assertion macros takes longer than running them.
        copts = _COPTS + ["-O0"] + copts,
        deps = deps + [Label("@com_google_googletest//:gtest_main")],
        linkstatic = True,
        **kwargs
    )
