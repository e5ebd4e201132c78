load("//tools/build:cc.bzl", "lockstep_cc_library")

package(default_visibility = ["//tools/bench:users"])

lockstep_cc_library(
    name = "aiter",
    srcs = [
        "attention.cc",
        "attention.h",
        "checkout.cc",
        "command.cc",
        "decode.cc",
        "decode.h",
        "file.cc",
        "gemm.cc",
        "gemm.h",
        "history.cc",
        "trials.cc",
    ],
    hdrs = [
        "checkout.h",
        "command.h",
        "file.h",
        "history.h",
        "trials.h",
    ],
    copts = ["-O0"],
    deps = [
        "//:hip_runtime",
        "//common/device:layout",
        "//common/runtime:arch",
        "//common/runtime:device",
        "//common/runtime:status_macros",
        "//conformance/gemm:problem",
        "//conformance/support:devices",
        "//tools/base:command",
        "//tools/base:files",
        "//tools/bench/job",
        "//tools/bench/job:problem",
        "//tools/bench/ops:data",
        "//tools/bench/peers",
        "//tools/bench/timing",
        "//tools/sim:code_object",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)
