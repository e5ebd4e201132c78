#include "tools/coverage/page.h"

#include <array>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace lockstep::coverage {
namespace {

std::string Heading(Arch arch) { return absl::StrCat("\n## ", std::string(ArchName(arch)), "\n"); }

std::string Table(const Names& shipped, const Names& by_aiter, const Names& by_triton) {
  constexpr std::array kTitles = {"AITER and Triton", "AITER", "Triton", "**The manual alone**"};
  std::array<std::vector<std::string>, kTitles.size()> rows;
  for (const std::string& name : shipped) {
    const int row = (by_aiter.contains(name) ? 0 : 2) + (by_triton.contains(name) ? 0 : 1);
    rows.at(row).push_back("`" + name + "`");
  }
  std::string text = "\n| Backed by | Count | Instructions |\n|---|---|---|\n";
  for (size_t i = 0; i < rows.size(); ++i) {
    absl::StrAppend(&text, "| ", kTitles.at(i), " | ", rows.at(i).size(), " | ",
                    absl::StrJoin(rows.at(i), " "), " |\n");
  }
  return text;
}

}  // namespace

std::string WithTables(std::string_view page, Coverage coverage) {
  std::string text(page.substr(0, page.find(Heading(kArchs[0]))));
  for (const Arch arch : kArchs) {
    text += Heading(arch) +
            Table(coverage.shipped[arch], coverage.by_aiter[arch], coverage.by_triton[arch]);
  }
  return text;
}

Names ListedIn(std::string_view page, Arch arch) {
  const size_t start = page.find(Heading(arch));
  if (start == std::string_view::npos) return {};
  const std::string section(page.substr(start, page.find("\n## ", start + 1) - start));
  const std::vector<std::string> pieces = absl::StrSplit(section, '`');
  Names names;
  for (size_t i = 1; i < pieces.size(); i += 2) names.insert(pieces[i]);
  return names;
}

}  // namespace lockstep::coverage
