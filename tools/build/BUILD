load(":flags.bzl", "bool_flag")

package(default_visibility = ["//:internal"])

# Off for consumers, whose newer compiler may know warnings that ours does not.
bool_flag(
    name = "warnings_as_errors",
    build_setting_default = False,
)

# For another workspace's --extra_toolchains, on a machine that has no compiler. CC must be unset.
alias(
    name = "host_toolchain",
    actual = "@lockstep_host_toolchain//:pinned",
    tags = ["manual"],
    visibility = ["//visibility:public"],
)

config_setting(
    name = "simulated",
    flag_values = {"//:hip_runtime": "//tools/sim"},
)

config_setting(
    name = "sanitized",
    define_values = {"lockstep_sanitized": "true"},
)

config_setting(
    name = "strict",
    flag_values = {":warnings_as_errors": "True"},
    visibility = ["//visibility:public"],  # code_object() selects on it in other workspaces too.
)
