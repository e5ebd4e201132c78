load("@lockstep_device_toolchain//:toolchain.bzl", "VERSION")
load("//conformance:operators.bzl", "CASES")
load("//tools/build:cc.bzl", "lockstep_cc_library", "lockstep_cc_test")

package(default_visibility = ["//conformance:__subpackages__"])

exports_files(
    ["report_main.cc"],
    visibility = ["//conformance:__pkg__"],
)

lockstep_cc_library(
    name = "suite",
    srcs = ["suite.cc"],
    hdrs = ["suite.h"],
    copts = ["-O0"],
    deps = CASES + [
        "//:hip_runtime",
        "//conformance/activations",
        "//conformance/sharing",
        "//conformance/support:case",
        "//conformance/support:devices",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

genrule(
    name = "build_facts",
    outs = ["build_facts.h"],
    cmd = "\n".join([
        "cat >$@ <<'END'",
        "#pragma once",
        "namespace lockstep::conformance {",
        # The rest of the line is the address of the packager's repository.
        "inline constexpr const char* kDeviceCompiler = {};".format(json.encode(VERSION.partition(" (")[0])),
        "inline constexpr bool kIsMainRepository = {};".format(json.encode(repository_name() == "@")),
        "}",
        "END",
    ]),
)

lockstep_cc_library(
    name = "run",
    srcs = [
        "build.cc",
        "build_facts.h",
        "run.cc",
    ],
    hdrs = [
        "build.h",
        "run.h",
    ],
    copts = ["-O0"],
    deps = [
        ":suite",
        "//common/runtime:device",
        "//common/runtime:status_macros",
        "//conformance/reporting",
        "//conformance/support:case",
        "//conformance/support:devices",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_library(
    name = "case_tests",
    testonly = True,
    srcs = ["case_tests.cc"],
    copts = ["-O0"],
    visibility = ["//conformance:users_and_tests"],
    deps = [
        ":run",
        ":suite",
        "//:hip_runtime",
        "//common/runtime:device",
        "//conformance/reporting",
        "//conformance/support:case",
        "//conformance/support:devices",
        "//tools/base:files",
        "//tools/sim:code_object",
        "//tools/sim:controls",
        "//tools/sim:machine",
        "//tools/sim:tensor_load",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_googletest//:gtest",
    ],
    alwayslink = True,
)

lockstep_cc_test(
    name = "suite_test",
    size = "medium",
    srcs = [
        "reference_test.cc",
        "suite_test.cc",
    ],
    tags = ["simulator"],
    deps = [
        ":run",
        ":suite",
        "//:hip_runtime",
        "//common/device:number_formats",
        "//conformance:gfx950",
        "//conformance/attention:cases",
        "//conformance/gemm:reference",
        "//conformance/reporting",
        "//conformance/support:case",
        "//conformance/support:device_buffer",
        "//conformance/support:expectation",
        "//conformance/support:operands",
        "//conformance/support:tensor",
    ],
)

# No real machine has all three chips.
lockstep_cc_test(
    name = "cross_chip_test",
    size = "medium",
    srcs = ["cross_chip_test.cc"],
    tags = ["simulator"],
    deps = [
        ":run",
        ":suite",
        "//:lockstep",
        "//conformance:all_chips",
        "//conformance/reporting",
        "//conformance/support:case",
        "//conformance/support:devices",
    ],
)
