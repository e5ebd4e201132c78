load("//tools/build:cc.bzl", "lockstep_cc_binary", "lockstep_cc_library", "lockstep_cc_test")
load("//tools/build:chips.bzl", "CHIPS")
load("//tools/build:code_object.bzl", "code_object")

package(
    default_testonly = True,
    default_visibility = ["//:internal"],
)

[code_object(
    name = "blank_" + arch,
    src = "blank.hip",
    arch = arch,
    symbol = "lockstep::sim::Blank" + arch.capitalize(),
) for arch in CHIPS]

lockstep_cc_library(
    name = "assembler",
    srcs = ["assembler.cc"],
    hdrs = ["assembler.h"],
    deps = [
        "//common/runtime:arch",
        "@lockstep_llvm//:llvm",
    ] + [":blank_" + arch for arch in CHIPS],
)

lockstep_cc_library(
    name = "hip_objects",
    srcs = ["hip_objects.cc"],
    hdrs = ["hip_objects.h"],
    deps = [
        ":assembler",
        "//common/runtime:arch",
        "//tools/sim",
    ],
)

lockstep_cc_library(
    name = "cases",
    srcs = [
        "case_kernel.cc",
        "case_table.cc",
    ],
    hdrs = [
        "case_kernel.h",
        "case_table.h",
    ],
    deps = [
        ":assembler",
        ":hip_objects",
        "//common/runtime:arch",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_test(
    name = "sim_test",
    size = "medium",
    srcs = [
        "runtime_test.cc",
        "streams_test.cc",
        "tables_test.cc",
    ],
    data = glob([
        "rules/*.txt",
        "semantics/*.txt",
    ]),
    deps = [
        ":assembler",
        ":cases",
        ":hip_objects",
        "//common/runtime:arch",
        "//tools/sim",
        "//tools/sim:controls",
        "//tools/sim:machine",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_binary(
    name = "benchmark",
    srcs = ["benchmark.cc"],
    deps = [
        ":hip_objects",
        "//:lockstep",
        "//common/runtime:arch",
        "//common/runtime:status_macros",
        "//tools/base:command",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings:str_format",
    ],
)
