load("//tools/build:cc.bzl", "lockstep_cc_library")

package(default_visibility = ["//:internal"])

# Tensors and test data, for every operator and for the tools.

lockstep_cc_library(
    name = "tensor",
    srcs = ["tensor.cc"],
    hdrs = ["tensor.h"],
    deps = [
        "//common:data_type",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "random",
    srcs = ["random.cc"],
    hdrs = ["random.h"],
    deps = [
        ":tensor",
        "//common:data_type",
    ],
)

lockstep_cc_library(
    name = "device_buffer",
    srcs = ["device_buffer.cc"],
    hdrs = ["device_buffer.h"],
    deps = [
        "//:hip_runtime",
        "//common:device",
        "//common:status_macros",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "device_tensor",
    srcs = ["device_tensor.cc"],
    hdrs = ["device_tensor.h"],
    deps = [
        ":device_buffer",
        ":tensor",
        "//common:data_type",
        "//common:status_macros",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)
