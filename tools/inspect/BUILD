load("//tools/build:cc.bzl", "lockstep_cc_library", "lockstep_cc_test")

package(default_visibility = ["//:internal"])

lockstep_cc_library(
    name = "main_loop",
    srcs = [
        "instruction_mix.cc",
        "main_loop.cc",
    ],
    hdrs = [
        "instruction_mix.h",
        "main_loop.h",
    ],
    deps = [
        "//tools/sim:code_object",
        "//tools/sim:machine",
    ],
)

lockstep_cc_library(
    name = "command",
    srcs = ["command.cc"],
    hdrs = ["command.h"],
    deps = [
        ":main_loop",
        "//common/runtime:arch",
        "//common/runtime:status_macros",
        "//tools/base:command",
        "//tools/base:files",
        "//tools/sim:code_object",
        "//tools/sim:machine",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_test(
    name = "inspect_test",
    srcs = ["inspect_test.cc"],
    deps = [
        ":command",
        ":main_loop",
        "//common/runtime:arch",
        "//tools/base:command",
        "//tools/base:files",
        "//tools/sim:code_object",
        "//tools/sim/tests:assembler",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ],
)
