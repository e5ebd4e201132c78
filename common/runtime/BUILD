load("//tools/build:cc.bzl", "lockstep_cc_library", "lockstep_cc_test")

package(default_visibility = ["//:all_packages"])

lockstep_cc_library(
    name = "arch",
    hdrs = ["arch.h"],
)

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
    name = "entry_points",
    hdrs = ["entry_points.h"],
)

lockstep_cc_library(
    name = "per_chip",
    hdrs = ["per_chip.h"],
)

lockstep_cc_library(
    name = "kernel_entry",
    srcs = ["kernel_entry.cc"],
    hdrs = ["kernel_entry.h"],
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
