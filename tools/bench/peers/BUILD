load("//tools/build:cc.bzl", "lockstep_cc_library")

package(default_visibility = ["//:internal"])

lockstep_cc_library(
    name = "prebuilt_kernel",
    srcs = ["prebuilt_kernel.cc"],
    hdrs = ["prebuilt_kernel.h"],
    deps = [
        "//:hip_runtime",
        "//common:device",
        "//common:status_macros",
        "//tools/bench:job",
        "//tools/bench:platform",
        "//tools/sim:code_object",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

lockstep_cc_library(
    name = "aiter_file",
    srcs = ["aiter_file.cc"],
    hdrs = ["aiter_file.h"],
    deps = [
        "//common:arch",
        "//tools/sim:code_object",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "aiter_gemm",
    srcs = ["aiter_gemm.cc"],
    hdrs = ["aiter_gemm.h"],
    deps = [
        ":aiter_file",
        ":prebuilt_kernel",
        "//:hip_runtime",
        "//common:device",
        "//common:layout",
        "//common:status_macros",
        "//tools/bench:gemm_data",
        "//tools/bench:job",
        "//tools/bench:problem",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

lockstep_cc_library(
    name = "aiter_attention",
    srcs = ["aiter_attention.cc"],
    hdrs = ["aiter_attention.h"],
    deps = [
        ":aiter_file",
        ":prebuilt_kernel",
        "//common:layout",
        "//common:status_macros",
        "//tools/bench:attention_data",
        "//tools/bench:job",
        "//tools/bench:problem",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

lockstep_cc_library(
    name = "aiter",
    srcs = ["aiter.cc"],
    hdrs = ["aiter.h"],
    deps = [
        ":aiter_attention",
        ":aiter_file",
        ":aiter_gemm",
        "//common:arch",
        "//common:layout",
        "//common:status_macros",
        "//tools/bench:gemm_data",
        "//tools/bench:job",
        "//tools/bench:problem",
        "//tools/cli:files",
        "//tools/sim:code_object",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "aiter_history",
    srcs = ["aiter_history.cc"],
    hdrs = ["aiter_history.h"],
    deps = [
        "//tools/sim:code_object",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "aiter_trials",
    srcs = ["aiter_trials.cc"],
    hdrs = ["aiter_trials.h"],
    deps = [
        ":aiter",
        ":aiter_file",
        "//tools/bench:problem",
    ],
)

lockstep_cc_library(
    name = "check_command",
    srcs = ["check_command.cc"],
    hdrs = ["check_command.h"],
    deps = [
        ":aiter",
        ":aiter_trials",
        "//common:status_macros",
        "//conformance:devices",
        "//tools/bench:chosen_devices",
        "//tools/bench:job",
        "//tools/cli:command",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)
