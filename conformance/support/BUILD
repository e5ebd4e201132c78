load("//tools/build:cc.bzl", "lockstep_cc_library", "lockstep_cc_test")

package(default_visibility = ["//conformance:users"])

exports_files(
    ["link_package.cc"],
    visibility = ["//conformance:__pkg__"],
)

lockstep_cc_library(
    name = "tensor",
    srcs = [
        "random.cc",
        "tensor.cc",
    ],
    hdrs = [
        "random.h",
        "tensor.h",
    ],
    deps = [
        "//common:data_type",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "safetensors",
    srcs = ["safetensors.cc"],
    hdrs = ["safetensors.h"],
    deps = [
        ":tensor",
        "//common:data_type",
        "//common/runtime:status_macros",
        "//tools/base:errors",
        "//tools/base:files",
        "//tools/base:strict_json",
        "@com_google_absl//absl/status:statusor",
    ],
)

lockstep_cc_library(
    name = "expectation",
    srcs = ["expectation.cc"],
    hdrs = ["expectation.h"],
    deps = [
        ":tensor",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_library(
    name = "device_buffer",
    srcs = ["device_buffer.cc"] + select({
        "//tools/build:simulated": ["repeat_sim.cc"],
        "//conditions:default": ["repeat_gpu.cc"],
    }),
    hdrs = ["device_buffer.h"],
    copts = ["-O0"],
    visibility = ["//conformance:users_and_tests"],
    deps = [
        "//:hip_runtime",
        "//common/runtime:device",
        "//common/runtime:status_macros",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ] + select({
        "//tools/build:simulated": ["//tools/sim:controls"],
        "//conditions:default": [],
    }),
)

lockstep_cc_library(
    name = "operands",
    srcs = [
        "device_tensor.cc",
        "operands.cc",
    ],
    hdrs = [
        "device_tensor.h",
        "operands.h",
    ],
    deps = [
        ":device_buffer",
        ":tensor",
        "//:hip_runtime",
        "//common:attention",
        "//common:data_type",
        "//common/runtime:device",
        "//common/runtime:status_macros",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "devices",
    srcs = [
        "devices.cc",
        "hardware.cc",
    ],
    hdrs = [
        "devices.h",
        "hardware.h",
    ],
    copts = ["-O0"],
    deps = [
        "//:hip_runtime",
        "//common/runtime:arch",
        "//common/runtime:device",
        "//common/runtime:status_macros",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_library(
    name = "graph",
    srcs = ["graph.cc"],
    hdrs = ["graph.h"],
    copts = ["-O0"],
    visibility = ["//conformance:users_and_tests"],
    deps = [
        "//:hip_runtime",
        "//common/runtime:device",
        "//common/runtime:status_macros",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

lockstep_cc_library(
    name = "case",
    hdrs = [
        "case.h",
        "package.h",
        "row.h",
    ],
    visibility = ["//conformance:users_and_tests"],
    deps = [
        ":expectation",
        ":tensor",
        "//common:attention",
        "//common:gdn",
        "//common:gemm",
        "//common:tile_copy",
        "//common/runtime:arch",
        "//common/runtime:entry_points",
        "//common/runtime:status_macros",
        "@com_google_absl//absl/status",
    ],
)

lockstep_cc_library(
    name = "reproducible",
    srcs = ["reproducible.cc"],
    hdrs = ["reproducible.h"],
    deps = [
        ":case",
        ":tensor",
        "@com_google_absl//absl/status",
    ],
)

lockstep_cc_test(
    name = "hardware_test",
    srcs = ["hardware_test.cc"],
    tags = ["simulator"],
    deps = [":devices"],
)
