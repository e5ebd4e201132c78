load("//tools/build:cc.bzl", "lockstep_cc_binary", "lockstep_cc_library", "lockstep_cc_test")
load("//tools/build:chips.bzl", "CHIPS")

package(default_testonly = True)

lockstep_cc_library(
    name = "parsers",
    srcs = [
        "parsers.cc",
        "seeds.cc",
    ],
    hdrs = [
        "parsers.h",
        "seeds.h",
    ],
    # Optimising this takes far longer than running it.
    copts = ["-O0"],
    deps = [
        "//common/runtime:arch",
        "//common/runtime:status_macros",
        "//conformance/reporting",
        "//conformance/support:safetensors",
        "//tools/bench/calibrate:measured_times",
        "//tools/bench/calls",
        "//tools/bench/peers/prebuilt:description",
        "//tools/bench/peers/triton:manifest",
        "//tools/cli:call_file",
        "//tools/sim:code_object",
        "//tools/sim:machine",
        "//tools/sim/tests:blank_gfx1250",
        "//tools/sim/tests:blank_gfx942",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ] + ["//{}:tile_copy_code".format(chip) for chip in CHIPS],
)

lockstep_cc_test(
    name = "fuzz_test",
    srcs = [
        "fuzz_test.cc",
        "limits_test.cc",
    ],
    deps = [
        ":parsers",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "fuzzer_main",
    srcs = ["fuzzer.cc"],
    deps = [
        ":parsers",
        "//tools/base:files",
        "@com_google_absl//absl/status",
    ],
    alwayslink = True,
)

# Needs --config=fuzz.
lockstep_cc_binary(
    name = "fuzzer",
    linkopts = ["-fsanitize=fuzzer"],
    tags = ["manual"],
    deps = [":fuzzer_main"],
)
