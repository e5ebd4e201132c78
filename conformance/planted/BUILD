load("//tools/build:cc.bzl", "lockstep_cc_test")
load(":plant.bzl", "planted_kernels")

package(default_testonly = True)

planted_kernels(name = "kernels")

# On a GPU, a race need not go wrong.
lockstep_cc_test(
    name = "planted_test",
    size = "large",
    srcs = ["planted_test.cc"],
    data = [":kernels"],
    tags = ["simulator"],
    deps = [
        "//:hip_runtime",
        "//common/runtime:arch",
        "//conformance:all_chips",
        "//conformance/runner:run",
        "//conformance/support:case",
        "//conformance/support:devices",
        "//tools/base:files",
        "//tools/sim:code_object",
        "//tools/sim:controls",
        "//tools/sim:machine",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)
