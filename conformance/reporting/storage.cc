#include "conformance/reporting/storage.h"

#include <system_error>
#include <utility>
#include <vector>

#include "common/runtime/status_macros.h"
#include "conformance/reporting/formats.h"
#include "tools/base/files.h"

namespace lockstep::conformance {
namespace {

namespace fs = std::filesystem;

constexpr const char* kReportHtml = "report.html";
constexpr const char* kReportXml = "report.xml";

}  // namespace

absl::StatusOr<ReportFile> ReadReport(const std::string& path) {
  std::error_code error;
  const std::string file =
      fs::is_directory(path, error) ? fs::path(path) / kReportJson : fs::path(path);
  LOCKSTEP_ASSIGN_OR_RETURN(const std::string text, base::ReadFile(file, kMaxReportBytes));
  absl::StatusOr<Report> report = FromJson(text);
  if (!report.ok()) return Within(file, report.status());
  return ReportFile{file, *std::move(report)};
}

absl::Status CheckReportDirectory(fs::path directory) {
  std::error_code error;
  if (fs::exists(directory, error)) {
    for (const char* name : {kReportJson, kReportHtml, kReportXml})
      LOCKSTEP_RETURN_IF_ERROR(base::CheckWritable(directory / name));
    return absl::OkStatus();
  }
  while (!fs::exists(directory.parent_path(), error) && directory.has_relative_path())
    directory = directory.parent_path();
  return base::CheckWritable(directory);
}

absl::Status WriteReport(const Report& report, const fs::path& directory) {
  const std::string html = ToHtml(report);
  const std::string json = ToJson(report);
  const std::string xml = ToJunit(report);
  const std::vector<base::OutputFile> files = {{directory / kReportHtml, html},
                                               {directory / kReportJson, json},
                                               {directory / kReportXml, xml}};
  std::error_code error;
  fs::create_directories(directory, error);  // A failure shows when the files are written.
  return base::WriteFiles(files);
}

}  // namespace lockstep::conformance
