load("//tools/build:cc.bzl", "lockstep_cc_library", "lockstep_cc_test")

package(default_visibility = ["//conformance:users"])

lockstep_cc_library(
    name = "reporting",
    srcs = [
        "compare.cc",
        "html.cc",
        "json.cc",
        "junit.cc",
        "merge.cc",
        "report.cc",
        "storage.cc",
        "text.cc",
    ],
    hdrs = [
        "compare.h",
        "formats.h",
        "merge.h",
        "report.h",
        "storage.h",
        "text.h",
    ],
    # Optimising this takes far longer than running it.
    copts = ["-O0"],
    deps = [
        "//common/runtime:arch",
        "//common/runtime:status_macros",
        "//conformance/support:case",
        "//conformance/support:expectation",
        "//tools/base:errors",
        "//tools/base:files",
        "//tools/base:printable",
        "//tools/base:strict_json",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@nlohmann_json//:json",
    ],
)

lockstep_cc_test(
    name = "reporting_test",
    size = "medium",
    srcs = [
        "program_test.cc",
        "reporting_test.cc",
    ],
    data = [
        "testdata/first_release.json",
        "//conformance:report",
    ],
    tags = ["simulator"],
    deps = [
        ":reporting",
        "//tools/base:files",
        "//tools/base:printable",
        "//tools/base:program_fixture",
        "@com_google_absl//absl/strings",
        "@nlohmann_json//:json",
    ],
)
