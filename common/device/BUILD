load("//tools/build:cc.bzl", "lockstep_cc_library", "lockstep_cc_test")

package(default_visibility = ["//:all_packages"])

lockstep_cc_library(
    name = "layout",
    hdrs = ["layout.h"],
)

lockstep_cc_library(
    name = "divisor",
    hdrs = ["divisor.h"],
)

lockstep_cc_library(
    name = "buffer",
    hdrs = ["buffer.h"],
    deps = [
        ":builtins",
        ":layout",
    ],
)

lockstep_cc_library(
    name = "global_view",
    hdrs = ["global_view.h"],
    deps = [":layout"],
)

lockstep_cc_library(
    name = "number_formats",
    hdrs = ["number_formats.h"],
    deps = ["//common:data_type"],
)

lockstep_cc_library(
    name = "tile_order",
    hdrs = ["tile_order.h"],
    deps = [":layout"],
)

lockstep_cc_library(
    name = "bank_conflicts",
    hdrs = ["bank_conflicts.h"],
)

lockstep_cc_library(
    name = "schedule",
    hdrs = ["schedule.h"],
    deps = [":layout"],
)

lockstep_cc_test(
    name = "common_test",
    srcs = [
        "layout_test.cc",
        "number_formats_test.cc",
    ],
    deps = [
        ":bank_conflicts",
        ":global_view",
        ":layout",
        ":number_formats",
        ":schedule",
        ":tile_order",
    ],
)

lockstep_cc_library(
    name = "builtins",
    hdrs = ["builtins.h"],
)

lockstep_cc_library(
    name = "gfx9",
    hdrs = ["gfx9.h"],
    deps = [
        ":builtins",
        ":global_view",
        ":layout",
    ],
)

lockstep_cc_library(
    name = "interleave",
    hdrs = ["interleave.h"],
    deps = [
        ":builtins",
        ":schedule",
    ],
)

lockstep_cc_library(
    name = "unaligned_fetch",
    hdrs = ["unaligned_fetch.h"],
    deps = [
        ":builtins",
        ":global_view",
        ":layout",
    ],
)

lockstep_cc_library(
    name = "fp8",
    hdrs = ["fp8.h"],
    deps = [
        ":buffer",
        ":builtins",
        ":number_formats",
        "//common:data_type",
    ],
)

lockstep_cc_library(
    name = "lanes",
    hdrs = ["lanes.h"],
    deps = [":builtins"],
)
