load("//tools/build:cc.bzl", "lockstep_cc_library", "lockstep_cc_test")

exports_files(
    [
        ".clang-tidy",
        "LICENSE",
        "docs/errata.md",
        "docs/instruction-coverage.md",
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
        "//common:device",
        "//common:gdn",
        "//common:gemm",
        "//common:status_macros",
        "//common:tile_copy",
        "//gfx1250",
        "//gfx942",
        "//gfx950",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_test(
    name = "lockstep_test",
    srcs = ["lockstep_test.cc"],
    tags = ["simulator"],
    deps = [
        ":hip_runtime",
        ":lockstep",
        "//common:device",
        "//common:number_formats",
        "//common:status_macros",
        "//conformance:device_buffer",
        "//conformance:graph",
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

package_group(
    name = "internal",
    packages = ["//..."],
)
