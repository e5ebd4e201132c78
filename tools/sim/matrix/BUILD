load("//tools/sim:sim.bzl", "sim_library")

package(default_visibility = ["//:internal"])

sim_library(
    name = "formats",
    srcs = ["formats.cc"],
    hdrs = ["formats.h"],
)

sim_library(
    name = "lane_map",
    srcs = [
        "instructions.cc",
        "lane_map.cc",
    ],
    hdrs = [
        "instructions.h",
        "lane_map.h",
    ],
    deps = ["//common:arch"],
)

sim_library(
    name = "matrix",
    hdrs = ["matrix.h"],
    deps = [
        ":lane_map",
        "//tools/sim:lanes",
    ],
)
