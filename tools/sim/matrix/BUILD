load("//tools/build:cc.bzl", "lockstep_cc_binary", "lockstep_cc_test")
load("//tools/sim:sim.bzl", "sim_library")

package(default_visibility = ["//:internal"])

sim_library(
    name = "formats",
    srcs = ["formats.cc"],
    hdrs = ["formats.h"],
)

sim_library(
    name = "lane_map",
    srcs = [
        "instructions.cc",
        "lane_map.cc",
    ],
    hdrs = [
        "instructions.h",
        "lane_map.h",
    ],
    deps = ["//common/runtime:arch"],
)

sim_library(
    name = "matrix",
    srcs = [
        "gfx942_sums.cc",
        "gfx942_sums.h",
        "matrix.cc",
        "model.cc",
        "panel.cc",
        "panel.h",
        "simd.h",
    ],
    hdrs = [
        "matrix.h",
        "model.h",
    ],
    deps = [
        ":formats",
        ":lane_map",
        "//common/runtime:arch",
        "//tools/sim:lanes",
    ],
)

lockstep_cc_binary(
    name = "benchmark",
    srcs = ["benchmark.cc"],
    deps = [
        ":matrix",
        "//common/runtime:arch",
        "//tools/sim:lanes",
    ],
)

sim_library(
    name = "test_operands",
    testonly = True,
    srcs = ["test_operands.cc"],
    hdrs = ["test_operands.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":formats",
        ":matrix",
        "//common/runtime:arch",
        "//tools/sim:lanes",
    ],
)

lockstep_cc_test(
    name = "matrix_test",
    srcs = [
        "arithmetic_test.cc",
        "captures_test.cc",
        "formats_test.cc",
        "lane_map_test.cc",
    ],
    deps = [
        ":formats",
        ":lane_map",
        ":matrix",
        ":test_operands",
        "//common/runtime:arch",
        "//tools/sim:lanes",
    ],
)
