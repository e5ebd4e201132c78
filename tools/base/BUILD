load("//tools/build:cc.bzl", "lockstep_cc_library")

package(default_visibility = [
    "//conformance:__subpackages__",
    "//tools:__subpackages__",
])

lockstep_cc_library(
    name = "command",
    srcs = ["command.cc"],
    hdrs = [
        "command.h",
        "numerics_flag.h",
    ],
    copts = ["-O0"],
    deps = [
        ":errors",
        ":printable",
        "//common:operator",
        "//common/runtime:arch",
        "//common/runtime:status_macros",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_library(
    name = "files",
    srcs = ["files.cc"],
    hdrs = ["files.h"],
    deps = [
        "//common/runtime:status_macros",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "errors",
    hdrs = [
        "errors.h",
        "names.h",
    ],
    deps = [
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "params",
    srcs = ["params.cc"],
    hdrs = ["params.h"],
    copts = ["-O0"],
    deps = [
        ":errors",
        ":strict_json",
        "//common:data_type",
        "//common/runtime:status_macros",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "printable",
    srcs = ["printable.cc"],
    hdrs = ["printable.h"],
    deps = [
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_library(
    name = "program_fixture",
    testonly = True,
    hdrs = ["program_fixture.h"],
    deps = [
        ":files",
        "@com_google_googletest//:gtest",
    ],
)

lockstep_cc_library(
    name = "strict_json",
    srcs = ["strict_json.cc"],
    hdrs = ["strict_json.h"],
    deps = [
        ":errors",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@nlohmann_json//:json",
    ],
)
