load("//tools/build:cc.bzl", "lockstep_cc_library", "lockstep_cc_test")

package(default_visibility = ["//:internal"])

lockstep_cc_library(
    name = "command",
    srcs = [
        "command.cc",
        "dump.cc",
        "dump.h",
        "layout.cc",
        "layout.h",
        "views.cc",
        "views.h",
    ],
    hdrs = ["command.h"],
    deps = [
        "//common/runtime:arch",
        "//common/runtime:status_macros",
        "//tools/base:command",
        "//tools/base:files",
        "//tools/sim:lanes",
        "//tools/sim/matrix",
        "//tools/sim/matrix:formats",
        "//tools/sim/matrix:lane_map",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_test(
    name = "layout_test",
    srcs = ["layout_test.cc"],
    deps = [
        ":command",
        "//tools/base:command",
        "//tools/base:files",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ],
)
