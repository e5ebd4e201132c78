load("@lockstep_device_toolchain//:toolchain.bzl", "VERSION")
load("//tools/build:cc.bzl", "lockstep_cc_library", "lockstep_cc_test")

package(default_visibility = ["//:internal"])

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
        "//common:arch",
        "//common:status_macros",
        "//conformance:case",
        "//tools/cli:errors",
        "//tools/cli:files",
        "//tools/cli:printable",
        "//tools/cli:strict_json",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
        "@nlohmann_json//:json",
    ],
)

genrule(
    name = "build_facts",
    outs = ["build_facts.h"],
    cmd = "\n".join([
        "cat >$@ <<'END'",
        "#pragma once",
        "namespace lockstep::conformance {",
        # The rest of the line is the address of the packager's repository.
        "inline constexpr const char* kDeviceCompiler = {};".format(json.encode(VERSION.partition(" (")[0])),
        "inline constexpr bool kIsMainRepository = {};".format(json.encode(repository_name() == "@")),
        "}",
        "END",
    ]),
)

lockstep_cc_library(
    name = "run",
    srcs = [
        "build.cc",
        "build_facts.h",
        "run.cc",
    ],
    hdrs = [
        "build.h",
        "run.h",
    ],
    deps = [
        ":reporting",
        "//common:device",
        "//common:status_macros",
        "//conformance:case",
        "//conformance:devices",
        "//conformance:hardware",
        "//conformance:suite",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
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
        "//tools/cli:files",
        "//tools/cli:printable",
        "@com_google_absl//absl/strings",
        "@nlohmann_json//:json",
    ],
)
