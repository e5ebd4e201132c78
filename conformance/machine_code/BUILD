"""Tests that every chip's package runs on its own kernels. None of it is shipped."""

load("//tools/build:cc.bzl", "lockstep_cc_library")

package(
    default_testonly = True,
    default_visibility = ["//:internal"],
)

lockstep_cc_library(
    name = "copy_shapes",
    testonly = False,  # The conformance report runs the copy kernels.
    hdrs = ["copy_shapes.h"],
    deps = [
        "//common/device:global_view",
        "//common/device:layout",
    ],
)

# Device code.
lockstep_cc_library(
    name = "kernels",
    testonly = False,
    hdrs = [
        "copy_kernel.h",
        "narrowing_kernel.h",
    ],
    deps = [
        ":copy_shapes",
        "//common:data_type",
        "//common/device:builtins",
        "//common/device:global_view",
        "//common/device:layout",
        "//common/device:number_formats",
    ],
)

lockstep_cc_library(
    name = "disassembly",
    srcs = ["disassembly.cc"],
    hdrs = ["disassembly.h"],
    deps = ["//tools/sim:machine"],
)

lockstep_cc_library(
    name = "chip_tests",
    srcs = [
        "gemm_table_tests.cc",
        "kernel_runner.cc",
        "primitive_tests.cc",
    ],
    hdrs = [
        "chip_under_test.h",
        "kernel_runner.h",
    ],
    # Optimising assertion macros takes longer than running them.
    copts = ["-O0"],
    deps = [
        ":disassembly",
        "//common:data_type",
        "//common:gemm",
        "//common/device:bank_conflicts",
        "//common/device:layout",
        "//common/device:number_formats",
        "//common/ops/gemm:config",
        "//common/ops/gemm:dispatch",
        "//common/runtime:arch",
        "//common/runtime:device",
        "//common/runtime:module",
        "//common/runtime:status_macros",
        "//conformance/support:case",
        "//conformance/support:device_buffer",
        "//conformance/support:devices",
        "//tools/sim:code_object",
        "//tools/sim:machine",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_googletest//:gtest",
    ],
    alwayslink = True,
)

lockstep_cc_library(
    name = "attention_code_tests",
    srcs = ["attention_code_tests.cc"],
    copts = ["-O0"],
    deps = [
        "//common/ops/attention:config",
        "//common/runtime:arch",
        "//tools/inspect:main_loop",
        "//tools/sim:code_object",
        "@com_google_absl//absl/strings",
        "@com_google_googletest//:gtest",
    ],
    alwayslink = True,
)

lockstep_cc_library(
    name = "budget_tests",
    srcs = ["budget_tests.cc"],
    copts = ["-O0"],
    deps = [
        "//tools/base:files",
        "//tools/inspect:main_loop",
        "//tools/sim:code_object",
        "@com_google_absl//absl/strings",
        "@com_google_googletest//:gtest",
    ],
    alwayslink = True,
)
