load("//conformance:operators.bzl", "PROBLEMS")
load("//tools/build:cc.bzl", "lockstep_cc_library")

package(default_visibility = ["//tools/bench:users"])

lockstep_cc_library(
    name = "problem",
    srcs = ["problem.cc"],
    hdrs = ["problem.h"],
    copts = ["-O0"],
    deps = PROBLEMS + [
        "//common:data_type",
        "//common/runtime:arch",
        "//conformance/support:tensor",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "job",
    srcs = [
        "job.cc",
        "output_check.cc",
        "random_matrix.cc",
    ],
    hdrs = [
        "job.h",
        "output_check.h",
        "random_matrix.h",
    ],
    deps = [
        ":problem",
        "//:hip_runtime",
        "//common:data_type",
        "//common:operator",
        "//common/device:layout",
        "//common/runtime:device",
        "//common/runtime:status_macros",
        "//conformance/gemm:problem",
        "//conformance/support:device_buffer",
        "//conformance/support:operands",
        "//conformance/support:tensor",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_library(
    name = "platform",
    srcs = select({
        "//tools/build:simulated": ["platform_sim.cc"],
        "//conditions:default": ["platform_gpu.cc"],
    }),
    hdrs = ["platform.h"],
    copts = ["-O0"],
    deps = [
        "//:hip_runtime",
        "//common/runtime:device",
        "//common/runtime:status_macros",
        "//tools/sim:code_object",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ] + select({
        "//tools/build:simulated": ["//tools/sim:controls"],
        "//conditions:default": [],
    }),
)
