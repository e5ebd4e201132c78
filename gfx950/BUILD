load("//common/kernel:flags.bzl", "SUMS_IN_AGPRS")
load("//tools/build:cc.bzl", "lockstep_cc_library", "lockstep_cc_test")
load("//tools/build:code_object.bzl", "code_object")

lockstep_cc_library(
    name = "gfx950",
    hdrs = ["gemm.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":gemm",
        "//common:gemm",
    ],
)

lockstep_cc_library(
    name = "gemm",
    srcs = ["gemm.cc"],
    hdrs = ["gemm.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":gemm_dispatcher",
        "//common:gemm",
    ],
)

lockstep_cc_library(
    name = "gemm_dispatcher",
    srcs = ["gemm_dispatcher.cc"],
    hdrs = ["gemm_dispatcher.h"],
    visibility = [
        "//conformance:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        ":gemm_code",
        ":gemm_config",
        "//common:arch",
        "//common:gemm_config",
        "//common:gemm_dispatch",
    ],
)

code_object(
    name = "gemm_code",
    src = "gemm_kernels.hip",
    arch = "gfx950",
    copts = SUMS_IN_AGPRS,
    symbol = "lockstep::gfx950::GemmCode",
    visibility = ["//tools:__subpackages__"],
    deps = [":gemm_kernel"],
)

# Code for both host and device.

lockstep_cc_library(
    name = "chip",
    hdrs = ["chip.h"],
    deps = ["//common:layout"],
)

lockstep_cc_library(
    name = "gemm_config",
    hdrs = ["gemm_config.h"],
    deps = [
        ":chip",
        "//common:data_type",
        "//common:gemm_config",
        "//common:layout",
    ],
)

# Device code.

lockstep_cc_library(
    name = "isa",
    hdrs = ["isa.h"],
    deps = [
        ":chip",
        "//common:data_type",
        "//common:layout",
        "//common/kernel:builtins",
        "//common/kernel:gfx9",
    ],
)

lockstep_cc_library(
    name = "async_copy",
    hdrs = ["async_copy.h"],
    deps = [
        ":chip",
        ":isa",
        "//common:global_view",
        "//common:layout",
        "//common/kernel:builtins",
        "//common/kernel:gfx9",
        "//common/kernel:unaligned_fetch",
    ],
)

lockstep_cc_library(
    name = "gemm_kernel",
    hdrs = ["gemm_kernel.h"],
    deps = [
        ":async_copy",
        ":gemm_config",
        ":isa",
        "//common/kernel:gemm",
        "//common/kernel:interleave",
    ],
)

# Tests.

code_object(
    name = "test_code",
    src = "test_kernels.hip",
    arch = "gfx950",
    symbol = "lockstep::gfx950::TestCode",
    visibility = ["//conformance:__pkg__"],
    deps = [
        ":async_copy",
        "//common/testing:kernels",
    ],
)

# The copies, the machine code of each GEMM kernel, and its use of LDS.
lockstep_cc_test(
    name = "gfx950_test",
    srcs = ["chip_under_test.cc"],
    deps = [
        ":gemm_code",
        ":gemm_config",
        ":gemm_dispatcher",
        ":test_code",
        "//common/testing:chip_tests",
    ],
)

lockstep_cc_test(
    name = "conformance_test",
    size = "medium",
    deps = [
        "//conformance:case_tests",
        "//conformance:gfx950",
    ],
)
