load("//tools/build:cc.bzl", "lockstep_cc_library", "lockstep_cc_test")

package(default_visibility = ["//:internal"])

# Types in the public interface.

lockstep_cc_library(
    name = "arch",
    hdrs = ["arch.h"],
)

lockstep_cc_library(
    name = "data_type",
    hdrs = ["data_type.h"],
)

lockstep_cc_library(
    name = "operator",
    hdrs = ["operator.h"],
)

lockstep_cc_library(
    name = "gemm",
    hdrs = [
        "gemm.h",
        "operator.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":data_type",
        "//:hip_runtime",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

lockstep_cc_library(
    name = "attention",
    hdrs = [
        "attention.h",
        "mha.h",
        "prefill.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":data_type",
        ":operator",
        "//:hip_runtime",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

lockstep_cc_library(
    name = "tile_copy",
    hdrs = ["tile_copy.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":operator",
        "//:hip_runtime",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

lockstep_cc_library(
    name = "gdn",
    hdrs = ["gdn.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":attention",
        ":data_type",
        ":operator",
        "//:hip_runtime",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

# Host code.

lockstep_cc_library(
    name = "status_macros",
    hdrs = ["status_macros.h"],
    deps = [
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

lockstep_cc_library(
    name = "device",
    srcs = ["device.cc"],
    hdrs = ["device.h"],
    deps = [
        ":arch",
        "//:hip_runtime",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "module",
    srcs = ["module.cc"],
    hdrs = ["module.h"],
    deps = [
        ":arch",
        ":device",
        ":kernel_entry",
        "//:hip_runtime",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "kernel_entry",
    srcs = ["kernel_entry.cc"],
    hdrs = ["kernel_entry.h"],
)

lockstep_cc_library(
    name = "index_array",
    srcs = ["index_array.cc"],
    hdrs = ["index_array.h"],
    deps = [
        ":device",
        ":status_macros",
        "//:hip_runtime",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "overlap",
    srcs = ["overlap.cc"],
    hdrs = ["overlap.h"],
    deps = [
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_test(
    name = "overlap_test",
    srcs = ["overlap_test.cc"],
    deps = [
        ":overlap",
        "@com_google_absl//absl/status",
    ],
)

lockstep_cc_library(
    name = "real_parameter",
    hdrs = ["real_parameter.h"],
    deps = [
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "attention_dispatch",
    srcs = [
        "attention_call.cc",
        "attention_dispatch.cc",
        "attention_indices.cc",
        "attention_plan.cc",
        "attention_tensor.cc",
    ],
    hdrs = [
        "attention_call.h",
        "attention_dispatch.h",
        "attention_plan.h",
        "attention_tensor.h",
    ],
    deps = [
        ":arch",
        ":attention",
        ":attention_config",
        ":device",
        ":index_array",
        ":module",
        ":overlap",
        ":real_parameter",
        ":status_macros",
        "//:hip_runtime",
        "//common/reproducible:config",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "gemm_dispatch",
    srcs = [
        "gemm_call.cc",
        "gemm_dispatch.cc",
    ],
    hdrs = [
        "gemm_call.h",
        "gemm_dispatch.h",
    ],
    deps = [
        ":arch",
        ":data_type",
        ":device",
        ":gemm",
        ":gemm_config",
        ":layout",
        ":module",
        ":overlap",
        ":status_macros",
        "//:hip_runtime",
        "//common/reproducible:config",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "tile_copy_dispatch",
    srcs = ["tile_copy_dispatch.cc"],
    hdrs = ["tile_copy_dispatch.h"],
    deps = [
        ":arch",
        ":device",
        ":layout",
        ":module",
        ":operator",
        ":overlap",
        ":status_macros",
        ":tile_copy",
        ":tile_copy_config",
        "//:hip_runtime",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "gdn_dispatch",
    srcs = [
        "gdn_dispatch.cc",
        "gdn_validation.cc",
    ],
    hdrs = [
        "gdn_dispatch.h",
        "gdn_validation.h",
    ],
    deps = [
        ":arch",
        ":attention",
        ":data_type",
        ":device",
        ":gdn",
        ":gdn_config",
        ":index_array",
        ":layout",
        ":module",
        ":operator",
        ":overlap",
        ":real_parameter",
        ":status_macros",
        "//:hip_runtime",
        "//common/reproducible:config",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

# Code for both host and device.

lockstep_cc_library(
    name = "gdn_config",
    hdrs = ["gdn_config.h"],
    deps = [":layout"],
)

lockstep_cc_library(
    name = "tile_copy_config",
    hdrs = ["tile_copy_config.h"],
)

lockstep_cc_library(
    name = "layout",
    hdrs = ["layout.h"],
)

lockstep_cc_library(
    name = "divisor",
    hdrs = ["divisor.h"],
)

lockstep_cc_library(
    name = "attention_config",
    hdrs = [
        "attention_config.h",
        "attention_grid.h",
    ],
    deps = [
        ":data_type",
        ":divisor",
        ":layout",
        ":tile_order",
    ],
)

lockstep_cc_library(
    name = "gemm_config",
    hdrs = [
        "gemm_config.h",
        "gemm_params.h",
        "gemm_table.h",
    ],
    deps = [
        ":data_type",
        ":layout",
    ],
)

lockstep_cc_library(
    name = "global_view",
    hdrs = ["global_view.h"],
    deps = [":layout"],
)

lockstep_cc_library(
    name = "number_formats",
    hdrs = ["number_formats.h"],
    deps = [":data_type"],
)

lockstep_cc_library(
    name = "tile_order",
    hdrs = ["tile_order.h"],
    deps = [":layout"],
)

lockstep_cc_library(
    name = "bank_conflicts",
    hdrs = ["bank_conflicts.h"],
)

lockstep_cc_library(
    name = "timetable",
    hdrs = ["timetable.h"],
    deps = [":layout"],
)

lockstep_cc_test(
    name = "common_test",
    srcs = [
        "layout_test.cc",
        "number_formats_test.cc",
    ],
    deps = [
        ":bank_conflicts",
        ":global_view",
        ":layout",
        ":number_formats",
        ":tile_order",
        ":timetable",
    ],
)

lockstep_cc_test(
    name = "attention_test",
    srcs = ["attention_test.cc"],
    deps = [
        ":attention_dispatch",
        ":timetable",
    ],
)
