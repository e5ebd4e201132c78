load("//tools/build:cc.bzl", "lockstep_cc_binary", "lockstep_cc_library", "lockstep_cc_test")

package(default_visibility = ["//:internal"])

# Tensors and test data, for every operator and for the tools.

lockstep_cc_library(
    name = "tensor",
    srcs = ["tensor.cc"],
    hdrs = ["tensor.h"],
    deps = [
        "//common:data_type",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "attention_reference",
    srcs = ["attention_reference.cc"],
    hdrs = ["attention_reference.h"],
    deps = [
        ":tensor",
        "//common:data_type",
    ],
)

lockstep_cc_test(
    name = "attention_reference_test",
    srcs = ["attention_reference_test.cc"],
    deps = [
        ":attention_reference",
        "//conformance/attention:pairwise",
    ],
)

lockstep_cc_test(
    name = "gdn_reference_test",
    srcs = ["gdn_reference_test.cc"],
    deps = [
        ":gdn_reference",
        ":random",
        ":tensor",
    ],
)

lockstep_cc_library(
    name = "gdn_reference",
    srcs = ["gdn_reference.cc"],
    hdrs = ["gdn_reference.h"],
)

lockstep_cc_library(
    name = "random",
    srcs = ["random.cc"],
    hdrs = ["random.h"],
    deps = [
        ":tensor",
        "//common:data_type",
    ],
)

lockstep_cc_library(
    name = "device_buffer",
    srcs = ["device_buffer.cc"],
    hdrs = ["device_buffer.h"],
    deps = [
        "//:hip_runtime",
        "//common:device",
        "//common:status_macros",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "device_tensor",
    srcs = ["device_tensor.cc"],
    hdrs = ["device_tensor.h"],
    deps = [
        ":device_buffer",
        ":tensor",
        "//common:data_type",
        "//common:status_macros",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "hardware",
    srcs = ["hardware.cc"],
    hdrs = ["hardware.h"],
    deps = [
        "//common:device",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_test(
    name = "hardware_test",
    srcs = ["hardware_test.cc"],
    tags = ["simulator"],
    deps = [
        ":devices",
        ":hardware",
    ],
)

lockstep_cc_library(
    name = "devices",
    srcs = ["devices.cc"],
    hdrs = ["devices.h"],
    deps = [
        ":hardware",
        "//:hip_runtime",
        "//common:arch",
        "//common:device",
        "//common:status_macros",
        "@com_google_absl//absl/status:statusor",
    ],
)

lockstep_cc_library(
    name = "reproducible",
    srcs = ["reproducible.cc"],
    hdrs = ["reproducible.h"],
    deps = [
        ":case",
        ":random",
        ":tensor",
        "@com_google_absl//absl/status",
    ],
)

lockstep_cc_library(
    name = "graph",
    srcs = ["graph.cc"],
    hdrs = ["graph.h"],
    deps = [
        "//:hip_runtime",
        "//common:device",
        "//common:status_macros",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
    ],
)

lockstep_cc_library(
    name = "expectation",
    srcs = ["expectation.cc"],
    hdrs = ["expectation.h"],
    deps = [
        ":tensor",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

# The suite, which knows no chip. Each operator's reference and cases are a package below this one.

lockstep_cc_library(
    name = "case",
    hdrs = [
        "case.h",
        "package.h",
        "row.h",
    ],
    deps = [
        ":expectation",
        ":random",
        "//common:arch",
        "//common:attention",
        "//common:attention_dispatch",
        "//common:gdn",
        "//common:gdn_dispatch",
        "//common:gemm",
        "//common:gemm_dispatch",
        "//common:tile_copy",
        "@com_google_absl//absl/status",
    ],
)

lockstep_cc_library(
    name = "suite",
    srcs = ["suite.cc"],
    hdrs = ["suite.h"],
    deps = [
        ":case",
        ":devices",
        "//:hip_runtime",
        "//common:arch",
        "//conformance/activations",
        "//conformance/async_copy:cases",
        "//conformance/attention:cases",
        "//conformance/gdn:cases",
        "//conformance/gemm:cases",
        "//conformance/longest",
        "//conformance/sharing",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_library(
    name = "case_tests",
    testonly = True,
    srcs = ["case_tests.cc"],
    deps = [
        ":case",
        ":devices",
        ":suite",
        "//:hip_runtime",
        "//common:device",
        "//conformance/reporting",
        "//conformance/reporting:run",
        "//tools/cli:files",
        "//tools/sim:code_object",
        "//tools/sim:controls",
        "//tools/sim:machine",
        "//tools/sim:tensor_load",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@com_google_googletest//:gtest",
    ],
    alwayslink = True,
)

# The chips. A test that depends on ":case_tests" and on one of these runs that chip's share.

CHIPS = [
    "gfx942",
    "gfx950",
    "gfx1250",
]

[
    lockstep_cc_library(
        name = chip,
        srcs = ["packages/{}.cc".format(chip)],
        deps = [
            ":case",
            "//" + chip,
            "//{}:attention_dispatcher".format(chip),
            "//{}:gdn_dispatcher".format(chip),
            "//{}:gemm_dispatcher".format(chip),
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
    srcs = ["report_main.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":all_chips",
        ":case",
        ":suite",
        "//common:status_macros",
        "//conformance/reporting",
        "//conformance/reporting:run",
        "//tools/cli:command",
        "//tools/cli:errors",
        "//tools/cli:printable",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

lockstep_cc_test(
    name = "suite_test",
    size = "medium",
    srcs = [
        "reference_test.cc",
        "suite_test.cc",
    ],
    tags = ["simulator"],
    deps = [
        ":case",
        ":device_buffer",
        ":device_tensor",
        ":expectation",
        ":gfx950",
        ":random",
        ":suite",
        ":tensor",
        "//:hip_runtime",
        "//common:number_formats",
        "//conformance/attention:procedures",
        "//conformance/gemm:reference",
        "//conformance/reporting",
        "//conformance/reporting:run",
    ],
)

# No real machine has all three chips.
lockstep_cc_test(
    name = "cross_chip_test",
    size = "medium",
    srcs = ["cross_chip_test.cc"],
    tags = ["simulator"],
    deps = [
        ":all_chips",
        ":case",
        ":devices",
        ":suite",
        "//:lockstep",
        "//conformance/reporting",
        "//conformance/reporting:run",
    ],
)

lockstep_cc_test(
    name = "heavy_test",
    size = "enormous",
    args = ["--heavy"],
    tags = ["heavy"],
    deps = [
        ":all_chips",
        ":case_tests",
    ],
)
