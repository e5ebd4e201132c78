load("//tools/build:cc.bzl", "lockstep_cc_library")

lockstep_cc_library(
    name = "reporting",
    srcs = [
        "html.cc",
        "json.cc",
        "report.cc",
    ],
    hdrs = [
        "formats.h",
        "report.h",
    ],
    visibility = ["//:internal"],
    deps = [
        "//common:arch",
        "//common:device",
        "//common:status_macros",
        "//conformance:case",
        "//conformance:devices",
        "//conformance:suite",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@nlohmann_json//:json",
    ],
)
