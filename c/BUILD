load("//tools/build:cc.bzl", "lockstep_cc_library")
load(":shared_library.bzl", "shared_library")

package(default_visibility = ["//c/tests:__pkg__"])

exports_files(
    ["lockstep_c.h"],
    visibility = ["//c/tests:__pkg__"],
)

# The library, its header and a CMake package.
genrule(
    name = "package",
    srcs = [
        "cmake/lockstepConfig.cmake",
        "cmake/lockstepConfigVersion.cmake",
        "lockstep_c.h",
        ":liblockstep.so.1",
        "//:LICENSE",
    ],
    outs = ["lockstep-c.tar.gz"],
    cmd = "$(location make_package.sh) $@ $(SRCS)",
    tools = ["make_package.sh"],
    visibility = ["//visibility:public"],
)

shared_library(
    name = "liblockstep.so.1",
    runtime = [":loaded_hip_runtime"],
    exports = ["lockstep_*"],
    deps = [":functions"],
)

# The simulator, to be linked or preloaded in place of libamdhip64.
shared_library(
    name = "liblockstep_sim.so",
    runtime = [
        "//tools/sim",
        "@lockstep_llvm//:static",
    ],
    visibility = ["//visibility:public"],
    exports = ["hip*"],
)

# Both in one, so that Python can simulate while liblockstep.so.1 drives real GPUs.
shared_library(
    name = "liblockstep_simulated.so",
    runtime = [
        ":interrupt",
        ":linked_hip_runtime",
        "//tools/sim",
        "@lockstep_llvm//:static",
    ],
    exports = [
        "hip*",
        "lockstep_*",
    ],
    deps = [":functions"],
)

# For timing the host's part of calls.
shared_library(
    name = "libidle_runtime.so",
    runtime = [":idle_runtime"],
    exports = [
        "hip*",
        "idle_launch",
    ],
)

lockstep_cc_library(
    name = "idle_runtime",
    srcs = ["idle_runtime.cc"],
    deps = ["@lockstep_hip//:headers"],
)

lockstep_cc_library(
    name = "interrupt",
    srcs = ["interrupt.cc"],
    deps = [
        "//tools/sim:controls",
        "//tools/sim:machine",
    ],
)

lockstep_cc_library(
    name = "header",
    hdrs = ["lockstep_c.h"],
    includes = ["."],
)

lockstep_cc_library(
    name = "functions",
    srcs = [
        "arguments.cc",
        "arguments.h",
        "hip_runtime.h",
        "lockstep_c.cc",
        "reader.cc",
        "reader.h",
    ],
    # It has thread-local data.
    copts = ["-fPIC"],
    deps = [
        ":header",
        "//:lockstep",
        "//common:data_type",
        "//common/runtime:device",
        "//common/runtime:entry_points",
        "//common/runtime:status_macros",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

[
    lockstep_cc_library(
        name = name,
        srcs = [
            name + ".cc",
            "hip_runtime.h",
        ],
        linkopts = ["-ldl"],
        deps = [
            "@com_google_absl//absl/status",
            "@lockstep_hip//:headers",
        ],
    )
    for name in [
        "linked_hip_runtime",
        "loaded_hip_runtime",
    ]
]
