load("//conformance:operators.bzl", "PROBLEMS")
load("//tools/build:cc.bzl", "lockstep_cc_binary", "lockstep_cc_library", "lockstep_cc_test")

lockstep_cc_binary(
    name = "lockstep",
    srcs = ["main.cc"],
    copts = ["-O0"],
    visibility = ["//visibility:public"],
    deps = [
        ":check",
        ":run",
        "//tools/base:command",
        "//tools/bench:command",
        "//tools/bench/calibrate",
        "//tools/bench/peers/aiter",
        "//tools/bench/peers/triton",
        "//tools/bench/replay",
        "//tools/inspect:command",
        "//tools/layout:command",
    ],
)

lockstep_cc_library(
    name = "call_file",
    srcs = [
        "call_file.cc",
        "numbers.cc",
    ],
    hdrs = [
        "call_file.h",
        "numbers.h",
    ],
    visibility = ["//tools/fuzz:__pkg__"],
    deps = [
        "//common:data_type",
        "//common/runtime:status_macros",
        "//conformance/support:safetensors",
        "//conformance/support:tensor",
        "//tools/base:errors",
        "//tools/base:params",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_library(
    name = "custom_mask",
    srcs = ["run/custom_mask.cc"],
    hdrs = ["run/custom_mask.h"],
    deps = [
        ":call_file",
        "//common/device:layout",
        "//common/runtime:status_macros",
        "//conformance/attention:problem",
        "//conformance/support:tensor",
        "//tools/base:errors",
        "@com_google_absl//absl/status:statusor",
    ],
)

lockstep_cc_library(
    name = "run",
    srcs = glob(
        ["run/*.cc"],
        exclude = ["run/custom_mask.cc"],
    ) + [
        "run/operators.h",
        "run/reader.h",
    ],
    hdrs = ["run/command.h"],
    copts = ["-O0"],
    deps = PROBLEMS + [
        ":call_file",
        ":custom_mask",
        "//:lockstep",
        "//common:data_type",
        "//common:operator",
        "//common/ops/gemm:dispatch",
        "//common/runtime:status_macros",
        "//conformance/support:devices",
        "//conformance/support:operands",
        "//conformance/support:safetensors",
        "//conformance/support:tensor",
        "//tools/base:command",
        "//tools/base:errors",
        "//tools/base:files",
        "//tools/base:params",
        "//tools/base:printable",
        "//tools/bench/calls:attention_params",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_library(
    name = "check",
    srcs = [
        "check/command.cc",
        "check/operator_error.cc",
        "check/operator_error.h",
    ],
    hdrs = ["check/command.h"],
    deps = [
        ":call_file",
        "//common/runtime:status_macros",
        "//conformance/support:safetensors",
        "//conformance/support:tensor",
        "//tools/base:command",
        "//tools/base:errors",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_test(
    name = "cli_test",
    size = "medium",
    srcs = glob(["tests/*"]),
    data = [
        ":lockstep",
        "//conformance/vectors",
    ],
    tags = ["simulator"],
    deps = [
        "//common/runtime:arch",
        "//conformance/attention:reference",
        "//conformance/support:safetensors",
        "//conformance/support:tensor",
        "//tools/base:command",
        "//tools/base:files",
        "//tools/base:program_fixture",
    ],
)
