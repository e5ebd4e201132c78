load("//tools/build:cc.bzl", "lockstep_cc_binary", "lockstep_cc_library", "lockstep_cc_test")
load("//tools/build:chips.bzl", "CHIPS")
load("//tools/build:shipped.bzl", "code_objects_of")

code_objects_of(
    name = "shipped",
    chips = CHIPS,
    library = "//:lockstep",
)

lockstep_cc_library(
    name = "instructions",
    srcs = ["instructions.cc"],
    hdrs = ["instructions.h"],
    deps = [
        "//:hip_runtime",
        "//common/runtime:arch",
        "//common/runtime:status_macros",
        "//tools/base:files",
        "//tools/sim:code_object",
        "//tools/sim:controls",
        "//tools/sim:machine",
        "@com_google_absl//absl/status:statusor",
    ],
)

lockstep_cc_library(
    name = "page",
    srcs = ["page.cc"],
    hdrs = ["page.h"],
    deps = [
        ":instructions",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_binary(
    name = "coverage",
    srcs = ["main.cc"],
    data = [":shipped"],
    deps = [
        ":instructions",
        ":page",
        "//common/runtime:status_macros",
        "//conformance/support:devices",
        "//tools/base:command",
        "//tools/base:files",
        "//tools/bench/job",
        "//tools/bench/peers/aiter",
        "//tools/bench/peers/triton",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_test(
    name = "coverage_test",
    srcs = ["coverage_test.cc"],
    data = [
        ":shipped",
        "//:docs/internals/instruction-coverage.md",
    ],
    deps = [
        ":instructions",
        ":page",
        "//tools/base:files",
    ],
)

lockstep_cc_library(
    name = "errata",
    srcs = ["errata.cc"],
    hdrs = ["errata.h"],
    deps = [
        "//common/runtime:arch",
        "//common/runtime:kernel_entry",
        "//tools/sim:code_object",
        "//tools/sim:machine",
    ],
)

lockstep_cc_test(
    name = "errata_test",
    size = "medium",
    srcs = ["errata_test.cc"],
    data = [
        ":shipped",
        "//:docs/internals/errata.md",
    ],
    tags = ["simulator"],
    deps = [
        ":errata",
        "//:hip_runtime",
        "//common/runtime:device",
        "//common/runtime:kernel_entry",
        "//common/runtime:module",
        "//tools/base:files",
        "//tools/sim:controls",
        "//tools/sim:tensor_load",
        "//tools/sim/tests:assembler",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_test(
    name = "reproducible_test",
    size = "medium",
    srcs = ["reproducible_test.cc"],
    data = [":shipped"],
    deps = [
        "//tools/base:files",
        "//tools/sim:code_object",
        "//tools/sim:machine",
        "@com_google_absl//absl/strings",
    ],
)
