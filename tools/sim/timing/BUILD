load("//tools/build:cc.bzl", "lockstep_cc_test")
load("//tools/sim:sim.bzl", "sim_library")

package(default_visibility = ["//:internal"])

sim_library(
    name = "timing",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//common/runtime:arch",
        "//tools/sim:code_object",
        "//tools/sim:controls",
        "//tools/sim:lanes",
        "//tools/sim:machine",
        "//tools/sim/matrix:lane_map",
        "@com_google_absl//absl/container:flat_hash_set",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_test(
    name = "timing_test",
    srcs = ["timing_test.cc"],
    tags = ["simulator"],
    deps = [
        ":timing",
        "//tools/sim:controls",
        "//tools/sim/tests:cases",
        "//tools/sim/tests:hip_objects",
        "@com_google_absl//absl/strings",
        "@nlohmann_json//:json",
    ],
)
