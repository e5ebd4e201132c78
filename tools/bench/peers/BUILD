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
        ":trial_report",
        "//common:status_macros",
        "//conformance:devices",
        "//tools/bench:chosen_devices",
        "//tools/bench:job",
        "//tools/cli:command",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_library(
    name = "trial_report",
    srcs = ["trial_report.cc"],
    hdrs = ["trial_report.h"],
    deps = [
        "//tools/bench:output_check",
        "//tools/sim:code_object",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_library(
    name = "triton_manifest",
    srcs = ["triton_manifest.cc"],
    hdrs = ["triton_manifest.h"],
    deps = [
        "//common:arch",
        "//common:status_macros",
        "//tools/bench:problem",
        "//tools/cli:strict_json",
        "//tools/sim:code_object",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@nlohmann_json//:json",
    ],
)

lockstep_cc_library(
    name = "triton_launch",
    srcs = ["triton_launch.cc"],
    hdrs = ["triton_launch.h"],
    deps = [
        ":prebuilt_kernel",
        ":triton_manifest",
        "//:hip_runtime",
        "//common:device",
        "//common:layout",
        "//common:status_macros",
        "//conformance:gdn_reference",
        "//tools/bench:attention_data",
        "//tools/bench:gdn_scan_data",
        "//tools/bench:gemm_data",
        "//tools/bench:job",
        "//tools/bench:problem",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "triton",
    srcs = ["triton.cc"],
    hdrs = ["triton.h"],
    deps = [
        ":triton_launch",
        ":triton_manifest",
        "//common:arch",
        "//common:status_macros",
        "//tools/bench:job",
        "//tools/bench:problem",
        "//tools/cli:files",
        "//tools/sim:code_object",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "triton_command",
    srcs = ["triton_command.cc"],
    hdrs = ["triton_command.h"],
    deps = [
        ":trial_report",
        ":triton",
        ":triton_gdn",
        ":triton_trials",
        "//common:status_macros",
        "//conformance:devices",
        "//tools/bench:chosen_devices",
        "//tools/cli:command",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_library(
    name = "triton_trials",
    srcs = ["triton_trials.cc"],
    hdrs = ["triton_trials.h"],
    deps = [
        ":triton_launch",
        ":triton_manifest",
        "//common:layout",
        "//common:status_macros",
        "//tools/bench:job",
        "//tools/bench:output_check",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "triton_gdn",
    srcs = ["triton_gdn.cc"],
    hdrs = ["triton_gdn.h"],
    deps = [
        ":triton",
        ":triton_launch",
        ":triton_manifest",
        "//common:device",
        "//common:layout",
        "//common:status_macros",
        "//conformance:gdn_reference",
        "//tools/bench:gdn_data",
        "//tools/bench:job",
        "//tools/bench:problem",
        "//tools/bench:timer",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings:str_format",
    ],
)
