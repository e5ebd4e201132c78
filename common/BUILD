"""The public argument types, without any kernel."""

load("//tools/build:cc.bzl", "lockstep_cc_library")

package(default_visibility = ["//:all_packages"])

lockstep_cc_library(
    name = "data_type",
    hdrs = ["data_type.h"],
)

lockstep_cc_library(
    name = "operator",
    hdrs = ["operator.h"],
)

lockstep_cc_library(
    name = "gemm",
    hdrs = [
        "gemm.h",
        "operator.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":data_type",
        "//:hip_runtime",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

lockstep_cc_library(
    name = "attention",
    hdrs = [
        "attention.h",
        "mha.h",
        "mla.h",
        "prefill.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":data_type",
        ":operator",
        "//:hip_runtime",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

lockstep_cc_library(
    name = "tile_copy",
    hdrs = ["tile_copy.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":operator",
        "//:hip_runtime",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

lockstep_cc_library(
    name = "gdn",
    hdrs = ["gdn.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":attention",
        ":data_type",
        ":operator",
        "//:hip_runtime",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)
