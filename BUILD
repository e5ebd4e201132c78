load("//tools/build:cc.bzl", "lockstep_cc_library", "lockstep_cc_test")
load("//tools/build:chips.bzl", "CHIPS")

exports_files(
    [
        ".clang-tidy",
        "LICENSE",
        "docs/internals/errata.md",
        "docs/internals/instruction-coverage.md",
    ],
    visibility = [":internal"],
)

# All three chips, chosen by the current device.
lockstep_cc_library(
    name = "lockstep",
    srcs = ["lockstep.cc"],
    hdrs = ["lockstep.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":hip_runtime",
        "//common:attention",
        "//common:gdn",
        "//common:gemm",
        "//common:tile_copy",
        "//common/runtime:arch",
        "//common/runtime:device",
        "//common/runtime:entry_points",
        "//common/runtime:status_macros",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ] + ["//" + chip for chip in CHIPS],
)

lockstep_cc_test(
    name = "lockstep_test",
    srcs = ["lockstep_test.cc"],
    tags = ["simulator"],
    deps = [
        ":hip_runtime",
        ":lockstep",
        "//common/device:number_formats",
        "//common/runtime:device",
        "//common/runtime:status_macros",
        "//conformance/support:device_buffer",
        "//conformance/support:graph",
        "//tools/sim:controls",
        "@com_google_absl//absl/status",
    ],
)

# The HIP runtime that the library links: the real one, or //tools/sim.
label_flag(
    name = "hip_runtime",
    build_setting_default = "@lockstep_hip//:runtime",
    visibility = ["//visibility:public"],
)

# Who may use //common's private targets.
package_group(
    name = "all_packages",
    packages = ["//..."],
)

# Who may use the other private targets. //common is the bottom layer, and sees none of them.
package_group(
    name = "internal",
    packages = [
        "-//common/...",
        "//...",
    ],
)
