load("//tools/build:cc.bzl", "lockstep_cc_library", "lockstep_cc_test")

package(default_visibility = ["//tools/bench:users"])

lockstep_cc_library(
    name = "timing",
    srcs = [
        "flags.cc",
        "limit.cc",
        "timed_run.cc",
    ] + select({
        "//tools/build:simulated": ["timer_sim.cc"],
        "//conditions:default": ["timer_gpu.cc"],
    }),
    hdrs = [
        "flags.h",
        "limit.h",
        "quantile.h",
        "timed_run.h",
        "timer.h",
    ],
    copts = ["-O0"],
    deps = [
        "//common:operator",
        "//common/runtime:arch",
        "//common/runtime:device",
        "//common/runtime:status_macros",
        "//tools/base:command",
        "//tools/bench/job",
        "//tools/bench/job:problem",
        "//tools/inspect:main_loop",
        "//tools/sim:code_object",
        "//tools/sim/matrix:lane_map",
        "//tools/sim/timing",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ] + select({
        "//tools/build:simulated": [],
        "//conditions:default": ["//conformance/support:devices"],
    }),
)

lockstep_cc_library(
    name = "json_values",
    hdrs = ["json_values.h"],
    deps = [
        "//tools/sim/timing",
        "@nlohmann_json//:json",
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
        "//:hip_runtime",
        "//common/runtime:device",
        "//common/runtime:status_macros",
        "//conformance/support:devices",
        "//tools/bench/job",
        "//tools/sim/timing",
        "@com_google_absl//absl/status:statusor",
    ],
)
