load("//tools/build:cc.bzl", "lockstep_cc_library", "lockstep_cc_test")
load("//tools/build:code_object.bzl", "code_object")

package(default_visibility = ["//tools/bench:users"])

lockstep_cc_library(
    name = "description",
    srcs = [
        "description.cc",
        "expression.cc",
    ],
    hdrs = [
        "description.h",
        "expression.h",
    ],
    copts = ["-O0"],
    deps = [
        "//common/runtime:arch",
        "//common/runtime:status_macros",
        "//tools/base:errors",
        "//tools/base:strict_json",
        "//tools/bench/job",
        "//tools/bench/job:problem",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@nlohmann_json//:json",
    ],
)

lockstep_cc_library(
    name = "prebuilt",
    srcs = [
        "launch.cc",
        "launch.h",
        "operands.cc",
        "operands.h",
        "set.cc",
    ],
    hdrs = ["set.h"],
    copts = ["-O0"],
    deps = [
        ":description",
        "//common/runtime:arch",
        "//common/runtime:status_macros",
        "//conformance/gdn:problem",
        "//conformance/gemm:problem",
        "//tools/base:errors",
        "//tools/base:files",
        "//tools/base:printable",
        "//tools/bench/job",
        "//tools/bench/job:problem",
        "//tools/bench/ops:data",
        "//tools/bench/peers",
        "//tools/sim:code_object",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

code_object(
    name = "test_kernels",
    testonly = True,
    src = "test_kernels.hip",
    arch = "gfx950",
    symbol = "lockstep::bench::TestKernels",
)

lockstep_cc_test(
    name = "prebuilt_test",
    srcs = ["prebuilt_test.cc"],
    deps = [
        ":description",
        ":prebuilt",
        ":test_kernels",
        "//conformance/support:devices",
        "//tools/base:files",
        "@com_google_absl//absl/strings",
    ],
)
