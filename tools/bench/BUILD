load("//tools/build:cc.bzl", "lockstep_cc_library", "lockstep_cc_test")

package(default_visibility = ["//:internal"])

# Problems, their operands and the checks of their results.

lockstep_cc_library(
    name = "problem",
    srcs = ["problem.cc"],
    hdrs = ["problem.h"],
    deps = [
        "//common:data_type",
        "//common:layout",
        "//conformance:gdn_reference",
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
        "//tools/build:simulated": ["platform_sim.cc"],
        "//conditions:default": ["platform_gpu.cc"],
    }),
    hdrs = ["platform.h"],
    deps = [
        "//:hip_runtime",
        "//common:device",
        "//common:status_macros",
        "//conformance:device_buffer",
        "//tools/sim:code_object",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ] + select({
        "//tools/build:simulated": ["//tools/sim:controls"],
        "//conditions:default": [],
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
        "//common:layout",
        "//common:status_macros",
        "//conformance:attention_reference",
        "//conformance:random",
        "@com_google_absl//absl/status:statusor",
    ],
)

lockstep_cc_library(
    name = "gdn_scan_data",
    srcs = ["gdn_scan_data.cc"],
    hdrs = ["gdn_scan_data.h"],
    deps = [
        ":job_memory",
        ":output_check",
        ":problem",
        "//:hip_runtime",
        "//common:device",
        "//common:layout",
        "//common:status_macros",
        "//conformance:gdn_reference",
        "//conformance:random",
        "//conformance:tensor",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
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

lockstep_cc_library(
    name = "gdn_data",
    srcs = ["gdn_data.cc"],
    hdrs = ["gdn_data.h"],
    deps = [
        ":gdn_scan_data",
        ":job",
        ":job_memory",
        ":problem",
        "//:hip_runtime",
        "//common:device",
        "//common:status_macros",
        "//conformance:gdn_reference",
        "//conformance:random",
        "@com_google_absl//absl/status:statusor",
    ],
)

# Timing.

lockstep_cc_library(
    name = "limit",
    srcs = ["limit.cc"],
    hdrs = ["limit.h"],
    deps = [
        ":gemm_data",
        ":problem",
        "//common:arch",
        "//common:device",
        "//common:layout",
        "//common:operator",
        "//tools/sim:code_object",
        "//tools/sim/matrix:lane_map",
        "//tools/sim/timing",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "timer",
    srcs = select({
        "//tools/build:simulated": ["timer_sim.cc"],
        "//conditions:default": ["timer_gpu.cc"],
    }),
    hdrs = ["timer.h"],
    deps = [
        ":job",
        "//:hip_runtime",
        "//common:device",
        "//common:status_macros",
        "//conformance:hardware",
        "//tools/sim/timing",
        "@com_google_absl//absl/status:statusor",
    ],
)

lockstep_cc_test(
    name = "timer_gpu_test",
    srcs = [
        "timer.h",
        "timer_gpu.cc",
        "timer_gpu_test.cc",
    ],
    tags = ["simulator"],
    deps = [
        ":job",
        "//:hip_runtime",
        "//common:device",
        "//common:status_macros",
        "//conformance:hardware",
        "//tools/sim/timing",
    ],
)

lockstep_cc_library(
    name = "timer_flags",
    srcs = ["timer_flags.cc"],
    hdrs = ["timer_flags.h"],
    deps = [
        ":timer",
        "//common:status_macros",
        "//tools/cli:command",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "timed_run",
    srcs = ["timed_run.cc"],
    hdrs = ["timed_run.h"],
    deps = [
        ":job",
        ":output_check",
        ":problem",
        ":timer",
        "//common:device",
        "//common:status_macros",
        "//tools/inspect:main_loop",
        "//tools/sim:code_object",
        "@com_google_absl//absl/status:statusor",
    ],
)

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

lockstep_cc_library(
    name = "json_values",
    hdrs = ["json_values.h"],
    deps = [
        "//tools/sim/timing",
        "@nlohmann_json//:json",
    ],
)

# lockstep bench.

lockstep_cc_library(
    name = "bench_case",
    hdrs = ["bench_case.h"],
    deps = [
        ":job",
        ":problem",
        "//common:arch",
        "//common:operator",
    ],
)

lockstep_cc_library(
    name = "gemm_cases",
    srcs = ["gemm_cases.cc"],
    hdrs = ["gemm_cases.h"],
    deps = [
        ":bench_case",
        ":gemm_data",
        "//:hip_runtime",
        "//common:device",
        "//common:gemm",
        "//common:gemm_dispatch",
        "//common:status_macros",
        "//gfx1250:gemm_dispatcher",
        "//gfx1250:reproducible_gemm_code",
        "//gfx942:gemm_dispatcher",
        "//gfx942:reproducible_gemm_code",
        "//gfx950:gemm_dispatcher",
        "//gfx950:reproducible_gemm_code",
    ],
)

lockstep_cc_library(
    name = "attention_cases",
    srcs = ["attention_cases.cc"],
    hdrs = ["attention_cases.h"],
    deps = [
        ":attention_data",
        ":bench_case",
        "//common:attention_dispatch",
        "//common:status_macros",
        "//gfx1250:reproducible_attention_code",
        "//gfx942:reproducible_attention_code",
        "//gfx950:reproducible_attention_code",
    ] + [
        "//{}:attention_{}".format(chip, part)
        for chip in ("gfx942", "gfx950", "gfx1250")
        for part in ("128_code", "192_code", "256_code", "dispatcher")
    ],
)

lockstep_cc_library(
    name = "copy_cases",
    srcs = ["copy_cases.cc"],
    hdrs = ["copy_cases.h"],
    deps = [
        ":bench_case",
        ":output_check",
        ":random_matrix",
        "//:lockstep",
        "//common:status_macros",
        "//gfx1250:tile_copy_code",
        "//gfx942:tile_copy_code",
        "//gfx950:tile_copy_code",
    ],
)

lockstep_cc_library(
    name = "gdn_cases",
    srcs = ["gdn_cases.cc"],
    hdrs = ["gdn_cases.h"],
    deps = [
        ":bench_case",
        ":gdn_data",
        ":gdn_scan_data",
        "//:lockstep",
        "//common:gdn",
        "//common:status_macros",
        "//common/reproducible:config",
        "//gfx1250:gdn_code",
        "//gfx1250:reproducible_gdn_code",
        "//gfx942:gdn_code",
        "//gfx942:reproducible_gdn_code",
        "//gfx950:gdn_code",
        "//gfx950:reproducible_gdn_code",
    ],
)

lockstep_cc_library(
    name = "bench_report",
    srcs = ["bench_report.cc"],
    hdrs = ["bench_report.h"],
    deps = [
        ":json_values",
        ":timed_run",
        "//common:arch",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_library(
    name = "bench_command",
    srcs = ["bench_command.cc"],
    hdrs = ["bench_command.h"],
    deps = [
        ":attention_cases",
        ":bench_case",
        ":bench_report",
        ":chosen_devices",
        ":copy_cases",
        ":gdn_cases",
        ":gemm_cases",
        ":limit",
        ":timed_run",
        ":timer_flags",
        "//common:status_macros",
        "//conformance:devices",
        "//tools/bench/peers:aiter",
        "//tools/bench/peers:triton",
        "//tools/bench/peers:triton_gdn",
        "//tools/cli:command",
        "//tools/cli:files",
        "//tools/cli:numerics_flag",
        "//tools/cli:printable",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

# lockstep calibrate.

lockstep_cc_library(
    name = "csv",
    srcs = ["csv.cc"],
    hdrs = ["csv.h"],
    deps = [
        "//common:status_macros",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "measured_times",
    srcs = [
        "measured_times.cc",
        "table_numbers.cc",
        "table_numbers.h",
    ],
    hdrs = ["measured_times.h"],
    deps = [
        ":csv",
        ":problem",
        "//common:status_macros",
        "//tools/cli:errors",
        "//tools/cli:names",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "calibration",
    srcs = ["calibration.cc"],
    hdrs = ["calibration.h"],
    deps = [
        ":json_values",
        ":measured_times",
        ":timed_run",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_library(
    name = "calibration_plot",
    srcs = ["calibration_plot.cc"],
    hdrs = ["calibration_plot.h"],
    deps = [
        ":calibration",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_library(
    name = "calibrate_command",
    srcs = ["calibrate_command.cc"],
    hdrs = ["calibrate_command.h"],
    deps = [
        ":calibration",
        ":calibration_plot",
        ":measured_times",
        ":platform",
        ":timed_run",
        ":timer_flags",
        "//common:status_macros",
        "//tools/bench/peers:aiter",
        "//tools/bench/peers:aiter_history",
        "//tools/cli:command",
        "//tools/cli:files",
        "//tools/cli:printable",
        "//tools/sim:code_object",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_test(
    name = "calibrate_test",
    srcs = ["calibrate_test.cc"],
    deps = [
        ":calibration",
        ":calibration_plot",
        ":csv",
        ":measured_times",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_test(
    name = "bench_test",
    size = "medium",
    srcs = [
        "check_test.cc",
        "commands_test.cc",
        "gdn_test.cc",
        "triton_test.cc",
    ],
    deps = [
        ":attention_data",
        ":bench_command",
        ":calibrate_command",
        ":gdn_cases",
        ":gdn_scan_data",
        ":gemm_data",
        ":job",
        ":job_memory",
        ":json_values",
        ":limit",
        ":random_matrix",
        ":timer",
        "//:hip_runtime",
        "//common:device",
        "//conformance:devices",
        "//conformance:gdn_reference",
        "//conformance:tensor",
        "//tools/bench/peers:aiter",
        "//tools/bench/peers:check_command",
        "//tools/bench/peers:triton_launch",
        "//tools/bench/peers:triton_manifest",
        "//tools/cli:command",
        "//tools/sim:code_object",
        "@com_google_absl//absl/strings",
    ],
)
