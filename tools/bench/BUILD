load("//tools/build:cc.bzl", "lockstep_cc_library", "lockstep_cc_test")

package(default_visibility = ["//:internal"])

config_setting(
    name = "simulated",
    flag_values = {"//:hip_runtime": "//tools/sim"},
)

# Problems, their operands and the checks of their results.

lockstep_cc_library(
    name = "problem",
    srcs = ["problem.cc"],
    hdrs = ["problem.h"],
    deps = [
        "//common:data_type",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "random_matrix",
    srcs = ["random_matrix.cc"],
    hdrs = ["random_matrix.h"],
    deps = [
        "//common:data_type",
        "//common:layout",
        "//conformance:random",
        "//conformance:tensor",
    ],
)

lockstep_cc_library(
    name = "platform",
    srcs = select({
        ":simulated": ["platform_sim.cc"],
        "//conditions:default": ["platform_gpu.cc"],
    }),
    hdrs = ["platform.h"],
    deps = [
        "//:hip_runtime",
        "//common:device",
        "//conformance:device_buffer",
        "//tools/sim:code_object",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ] + select({
        ":simulated": [
            "//common:status_macros",
            "//tools/sim:controls",
        ],
        "//conditions:default": ["//common:status_macros"],
    }),
)

lockstep_cc_library(
    name = "job_memory",
    srcs = ["job_memory.cc"],
    hdrs = ["job_memory.h"],
    deps = [
        ":platform",
        ":random_matrix",
        "//common:data_type",
        "//common:layout",
        "//conformance:device_buffer",
        "@com_google_absl//absl/status",
    ],
)

lockstep_cc_library(
    name = "output_check",
    srcs = ["output_check.cc"],
    hdrs = ["output_check.h"],
    deps = [
        ":job_memory",
        "//:hip_runtime",
        "//common:data_type",
        "//common:device",
        "//common:status_macros",
        "//conformance:device_buffer",
        "//conformance:tensor",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_library(
    name = "gemm_data",
    srcs = ["gemm_data.cc"],
    hdrs = ["gemm_data.h"],
    deps = [
        ":job_memory",
        ":output_check",
        ":problem",
        ":random_matrix",
        "//common:arch",
        "//common:layout",
        "//common:status_macros",
        "@com_google_absl//absl/status:statusor",
    ],
)

lockstep_cc_library(
    name = "attention_data",
    srcs = ["attention_data.cc"],
    hdrs = ["attention_data.h"],
    deps = [
        ":job_memory",
        ":output_check",
        ":problem",
        ":random_matrix",
        "//:hip_runtime",
        "//common:device",
        "//common:status_macros",
        "//conformance:attention_reference",
        "@com_google_absl//absl/status:statusor",
    ],
)

lockstep_cc_library(
    name = "job",
    srcs = ["job.cc"],
    hdrs = ["job.h"],
    deps = [
        ":job_memory",
        ":output_check",
        ":problem",
        "//:hip_runtime",
        "//common:device",
        "//common:status_macros",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

# Timing.

lockstep_cc_library(
    name = "chosen_devices",
    srcs = ["chosen_devices.cc"],
    hdrs = ["chosen_devices.h"],
    deps = [
        "//common:device",
        "//common:status_macros",
        "//tools/cli:command",
        "@com_google_absl//absl/status:statusor",
    ],
)

lockstep_cc_test(
    name = "bench_test",
    size = "medium",
    srcs = ["check_test.cc"],
    deps = [
        ":attention_data",
        ":gemm_data",
        ":job_memory",
        ":random_matrix",
        "//:hip_runtime",
        "//conformance:tensor",
    ],
)
