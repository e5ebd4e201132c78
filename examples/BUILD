"""consumer/ is a workspace of its own. Here its programs run on the simulator, and get linted."""

load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")
load("//tools/build:defs.bzl", "code_object")

package(default_testonly = True)

cc_library(
    name = "column_sums_args",
    hdrs = ["consumer/column_sums.h"],
    # There the generated header lies in the workspace's root.
    includes = ["."],
)

code_object(
    name = "column_sums_code",
    src = "consumer/column_sums.hip",
    arch = "gfx950",
    symbol = "example::ColumnSumsCode",
    deps = [
        ":column_sums_args",
        "//gfx950:async_copy",
    ],
)

[
    cc_test(
        name = name,
        size = "small",
        srcs = [source],
        copts = [
            "-std=c++20",
            "-Wall",
            "-Wextra",
            "-Werror",
        ],
        env = {"LOCKSTEP_SIM_DEVICES": "MI355X"},
        linkstatic = True,
        tags = ["simulator"],
        deps = deps,
    )
    for name, source, deps in [
        (
            "consumer_test",
            "consumer/main.cc",
            ["//gfx950"],
        ),
        (
            "copy_test",
            "consumer/copy_main.cc",
            ["//gfx950:tile_copy"],
        ),
        (
            "column_sums_test",
            "consumer/column_sums_main.cc",
            [
                ":column_sums_args",
                ":column_sums_code",
                "//:hip_runtime",
            ],
        ),
    ]
]
