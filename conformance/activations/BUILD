load("//tools/build:cc.bzl", "lockstep_cc_library")
load("//tools/build:code_object.bzl", "embed")

# Embedded, so that the report runs from any directory.
embed(
    name = "embed",
    src = "smollm2.safetensors",
    header = "smollm2.h",
    source = "smollm2.cc",
    symbol = "lockstep::conformance::SmolLm2File",
)

lockstep_cc_library(
    name = "smollm2",
    srcs = ["smollm2.cc"],
    hdrs = ["smollm2.h"],
    visibility = ["//conformance:__subpackages__"],
)

lockstep_cc_library(
    name = "activations",
    srcs = ["cases.cc"],
    hdrs = ["cases.h"],
    copts = ["-O0"],
    visibility = ["//conformance:__subpackages__"],
    deps = [
        ":smollm2",
        "//conformance/attention:cases",
        "//conformance/support:case",
        "//conformance/support:reproducible",
        "//conformance/support:safetensors",
        "//conformance/support:tensor",
        "@com_google_absl//absl/strings",
    ],
)
