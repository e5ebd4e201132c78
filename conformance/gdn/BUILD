load("//tools/build:cc.bzl", "lockstep_cc_library")

package(default_visibility = ["//:internal"])

lockstep_cc_library(
    name = "cases",
    srcs = [
        "cases.cc",
        "device_call.cc",
        "judge.cc",
        "model.cc",
        "problem.cc",
        "procedures.cc",
        "reproducible.cc",
    ],
    hdrs = [
        "cases.h",
        "device_call.h",
        "judge.h",
        "model.h",
        "problem.h",
        "procedures.h",
        "reproducible.h",
    ],
    deps = [
        "//:hip_runtime",
        "//common:data_type",
        "//common:device",
        "//common:gdn",
        "//common:gdn_dispatch",
        "//common:layout",
        "//common:status_macros",
        "//common/reproducible:config",
        "//common/reproducible:functions",
        "//conformance:case",
        "//conformance:device_buffer",
        "//conformance:device_tensor",
        "//conformance:expectation",
        "//conformance:gdn_reference",
        "//conformance:graph",
        "//conformance:random",
        "//conformance:reproducible",
        "//conformance:tensor",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)
