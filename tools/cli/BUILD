load("//tools/build:cc.bzl", "lockstep_cc_binary", "lockstep_cc_library", "lockstep_cc_test")

package(default_visibility = ["//:internal"])

lockstep_cc_binary(
    name = "lockstep",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":check",
        ":command",
        ":run",
        "//tools/bench:bench_command",
        "//tools/bench:calibrate_command",
        "//tools/bench/peers:check_command",
        "//tools/bench/peers:triton_command",
        "//tools/inspect:command",
        "//tools/layout:command",
    ],
)

lockstep_cc_library(
    name = "command",
    srcs = ["command.cc"],
    hdrs = ["command.h"],
    deps = [
        ":errors",
        ":printable",
        "//common:arch",
        "//common:status_macros",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_library(
    name = "files",
    srcs = ["files.cc"],
    hdrs = ["files.h"],
    deps = [
        "//common:status_macros",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "errors",
    hdrs = ["errors.h"],
    deps = [
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "printable",
    srcs = ["printable.cc"],
    hdrs = ["printable.h"],
    deps = [
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_library(
    name = "names",
    hdrs = ["names.h"],
    deps = ["@com_google_absl//absl/strings"],
)

lockstep_cc_library(
    name = "strict_json",
    srcs = ["strict_json.cc"],
    hdrs = ["strict_json.h"],
    deps = [
        ":errors",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@nlohmann_json//:json",
    ],
)

lockstep_cc_library(
    name = "safetensors",
    srcs = ["safetensors.cc"],
    hdrs = ["safetensors.h"],
    deps = [
        ":errors",
        ":files",
        ":strict_json",
        "//common:data_type",
        "//common:status_macros",
        "//conformance:tensor",
        "@com_google_absl//absl/status:statusor",
    ],
)

lockstep_cc_library(
    name = "numbers",
    srcs = ["numbers.cc"],
    hdrs = ["numbers.h"],
    deps = [
        ":safetensors",
        "//common:data_type",
        "//common:status_macros",
        "//conformance:tensor",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "call_file",
    srcs = ["call_file.cc"],
    hdrs = ["call_file.h"],
    deps = [
        ":errors",
        ":names",
        ":numbers",
        ":safetensors",
        ":strict_json",
        "//common:status_macros",
        "//conformance:tensor",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_library(
    name = "numerics_flag",
    hdrs = ["numerics_flag.h"],
    deps = [
        ":command",
        "//common:operator",
        "//common:status_macros",
        "@com_google_absl//absl/status:statusor",
    ],
)

lockstep_cc_library(
    name = "run",
    srcs = [
        "custom_mask.cc",
        "custom_mask.h",
        "operands.cc",
        "operands.h",
        "run.cc",
        "run_async_copy.cc",
        "run_attention.cc",
        "run_gdn.cc",
        "run_gemm.cc",
        "run_operators.h",
    ],
    hdrs = ["run.h"],
    deps = [
        ":call_file",
        ":command",
        ":errors",
        ":files",
        ":names",
        ":numerics_flag",
        ":printable",
        ":safetensors",
        "//:hip_runtime",
        "//:lockstep",
        "//common:data_type",
        "//common:device",
        "//common:gdn",
        "//common:gemm",
        "//common:gemm_dispatch",
        "//common:layout",
        "//common:status_macros",
        "//conformance:device_buffer",
        "//conformance:devices",
        "//conformance:tensor",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_library(
    name = "check",
    srcs = [
        "check.cc",
        "operator_error.cc",
        "operator_error.h",
    ],
    hdrs = ["check.h"],
    deps = [
        ":call_file",
        ":command",
        ":errors",
        ":numbers",
        ":safetensors",
        "//common:status_macros",
        "//conformance:tensor",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_test(
    name = "cli_test",
    size = "medium",
    srcs = [
        "parsers_test.cc",
        "program_test.cc",
    ],
    data = [
        ":lockstep",
        "//conformance/vectors",
    ],
    tags = ["simulator"],
    deps = [
        ":command",
        ":files",
        ":safetensors",
        "//common:arch",
        "//conformance:expectation",
        "//conformance:random",
        "//conformance:tensor",
        "//conformance/attention:reference",
    ],
)
