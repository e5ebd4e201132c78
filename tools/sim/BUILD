load("//tools/build:cc.bzl", "lockstep_cc_library")
load(":sim.bzl", "sim_library")

package(default_visibility = ["//:internal"])

# The HIP runtime API, implemented by the simulator.
sim_library(
    name = "sim",
    srcs = glob(["hip/*_api.cc"]) + [
        "hip/arguments.cc",
        "hip/arguments.h",
    ],
    # Callers then compile exactly as they do for the real runtime, so switching only links again.
    implementation_deps = [
        ":controls",
        ":machine",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
    visibility = ["//visibility:public"],
    deps = ["@lockstep_hip//:headers"],
)

# Defines no HIP function, so it can be linked beside the real runtime.
sim_library(
    name = "controls",
    srcs = [
        "hip/controls.cc",
        "hip/runtime.cc",
    ],
    hdrs = [
        "hip/controls.h",
        "hip/runtime.h",
    ],
    # It has thread-local data, and //c links it into shared libraries.
    copts = ["-fPIC"],
    deps = [
        ":machine",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@lockstep_hip//:headers",
    ],
)

# Decodes and runs kernels.
sim_library(
    name = "machine",
    srcs = glob(
        [
            "checks/*.cc",
            "isa/*.cc",
            "ops/*",
        ],
        exclude = ["checks/tensor_load.cc"],
    ) + [
        "address_space.cc",
        "cluster.cc",
        "entry.cc",
        "entry.h",
        "fault.cc",
        "launch.cc",
        "program.cc",
        "wave.cc",
        "workgroup.cc",
    ],
    hdrs = glob(
        [
            "checks/*.h",
            "isa/*.h",
        ],
        exclude = ["checks/tensor_load.h"],
    ) + [
        "address_space.h",
        "barrier.h",
        "cluster.h",
        "dispatch.h",
        "fault.h",
        "launch.h",
        "observer.h",
        "program.h",
        "wave.h",
        "workgroup.h",
    ],
    implementation_deps = ["@lockstep_llvm//:llvm"],
    linkopts = ["-pthread"],
    deps = [
        ":code_object",
        ":lanes",
        "//common/runtime:arch",
        "//tools/sim/matrix",
        "//tools/sim/matrix:formats",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

sim_library(
    name = "tensor_load",
    srcs = ["checks/tensor_load.cc"],
    hdrs = ["checks/tensor_load.h"],
    deps = [
        ":machine",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ],
)

sim_library(
    name = "code_object",
    srcs = [
        "code_object.cc",
        "device.cc",
    ],
    hdrs = [
        "code_object.h",
        "device.h",
        "waivers.h",
    ],
    implementation_deps = ["@lockstep_llvm//:llvm"],
    deps = [
        "//common/runtime:arch",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "lanes",
    hdrs = ["lanes.h"],
)
