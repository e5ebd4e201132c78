load("//tools/build:cc.bzl", "lockstep_cc_library", "lockstep_cc_test")

package(default_visibility = ["//:all_packages"])

# Each chip compiles these.
exports_files(
    ["entry_points.cc"] + glob(["*.hip"]),
    visibility = ["//:all_packages"],
)

lockstep_cc_library(
    name = "dispatch",
    srcs = [
        "call.cc",
        "call_options.cc",
        "dispatch.cc",
        "indices.cc",
        "plan.cc",
        "reproducible/plan.cc",
        "tensor.cc",
    ],
    hdrs = [
        "call.h",
        "dispatch.h",
        "plan.h",
        "reproducible/plan.h",
        "tensor.h",
    ],
    deps = [
        ":config",
        ":reproducible_config",
        "//:hip_runtime",
        "//common:attention",
        "//common:data_type",
        "//common:operator",
        "//common/device:layout",
        "//common/runtime:arch",
        "//common/runtime:device",
        "//common/runtime:index_array",
        "//common/runtime:module",
        "//common/runtime:overlap",
        "//common/runtime:real_parameter",
        "//common/runtime:status_macros",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

lockstep_cc_library(
    name = "config",
    hdrs = [
        "config.h",
        "grid.h",
        "table.h",
    ],
    deps = [
        "//common:data_type",
        "//common/device:divisor",
        "//common/device:layout",
    ],
)

lockstep_cc_test(
    name = "attention_test",
    srcs = ["attention_test.cc"],
    deps = [
        ":config",
        ":dispatch",
        "//common:attention",
        "//common/device:divisor",
    ],
)

lockstep_cc_library(
    name = "kernel",
    hdrs = [
        "kernel/balance.h",
        "kernel/careful.h",
        "kernel/find_work.h",
        "kernel/kv_rows.h",
        "kernel/latent.h",
        "kernel/mask_range.h",
        "kernel/merge.h",
        "kernel/merge_slots.h",
        "kernel/online_softmax.h",
        "kernel/options.h",
        "kernel/score_options.h",
        "kernel/staged_rows.h",
        "kernel/stream.h",
        "kernel/wave.h",
        "kernel/work.h",
    ],
    deps = [
        ":config",
        "//common:data_type",
        "//common/device:buffer",
        "//common/device:builtins",
        "//common/device:fp8",
        "//common/device:global_view",
        "//common/device:lanes",
        "//common/device:layout",
        "//common/device:number_formats",
    ],
)

lockstep_cc_library(
    name = "reproducible_config",
    hdrs = [
        "reproducible/arithmetic.h",
        "reproducible/config.h",
    ],
    deps = [
        ":config",
        "//common:data_type",
        "//common/device:layout",
    ],
)

lockstep_cc_library(
    name = "reproducible_kernel",
    hdrs = glob(["reproducible/kernel/*.h"]),
    deps = [
        ":kernel",
        ":reproducible_config",
        "//common/device/reproducible:kernel",
        "//common/runtime:per_chip",
    ],
)
