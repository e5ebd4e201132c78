load("//tools/build:cc.bzl", "lockstep_cc_library", "lockstep_cc_test")

package(default_visibility = ["//tools/bench:users"])

lockstep_cc_library(
    name = "replay",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    copts = ["-O0"],
    deps = [
        "//common/runtime:status_macros",
        "//tools/base:command",
        "//tools/base:errors",
        "//tools/base:files",
        "//tools/base:printable",
        "//tools/base:strict_json",
        "//tools/bench/timing",
        "//tools/sim:machine",
        "//tools/sim/timing",
        "@com_google_absl//absl/container:flat_hash_map",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@nlohmann_json//:json",
    ],
)

lockstep_cc_test(
    name = "replay_test",
    srcs = ["replay_test.cc"],
    deps = [
        ":replay",
        "@nlohmann_json//:json",
    ],
)
