load("//tools/build:cc.bzl", "lockstep_cc_binary", "lockstep_cc_library", "lockstep_cc_test")
load("//tools/build:chips.bzl", "CHIPS")

package(default_visibility = [":users_and_tests"])

# Dependencies point from tools/cli through tools/bench and here to the library, and tools/base lies
# below the first three.
package_group(
    name = "users",
    packages = [
        "//conformance/...",
        "//tools/bench/...",
        "//tools/cli",
        "//tools/coverage",
        "//tools/fuzz",
    ],
)

# Beside the library lie its tests.
package_group(
    name = "users_and_tests",
    includes = [":users"],
    packages = ["//"] + ["//" + chip for chip in CHIPS],
)

# A test that depends on "//conformance/runner:case_tests" and on one of these runs that chip's share.
[
    lockstep_cc_library(
        name = chip,
        srcs = ["//conformance/support:link_package.cc"],
        copts = ["-O0"],
        local_defines = ["LOCKSTEP_CHIP=" + chip],
        deps = [
            "//" + chip,
            "//common/runtime:per_chip",
            "//conformance/support:case",
            "//{}:copy_methods".format(chip),
            "//{}:test_code".format(chip),
        ],
        alwayslink = True,
    )
    for chip in CHIPS
]

lockstep_cc_library(
    name = "all_chips",
    deps = [":" + chip for chip in CHIPS],
)

lockstep_cc_binary(
    name = "report",
    srcs = ["//conformance/runner:report_main.cc"],
    copts = ["-O0"],
    visibility = ["//visibility:public"],
    deps = [
        ":all_chips",
        "//common/runtime:status_macros",
        "//conformance/reporting",
        "//conformance/runner:run",
        "//conformance/runner:suite",
        "//conformance/support:case",
        "//tools/base:command",
        "//tools/base:errors",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_test(
    name = "heavy_test",
    size = "enormous",
    args = ["--heavy"],
    tags = ["heavy"],
    deps = [
        ":all_chips",
        "//conformance/runner:case_tests",
    ],
)
