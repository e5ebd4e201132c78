// Everything that one run of the suite found.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/arch.h"
#include "conformance/case.h"
#include "conformance/package.h"
#include "conformance/suite.h"

namespace lockstep::conformance {

struct Selection {
  std::string op;    // Empty for all.
  std::string name;  // A case or a family. Empty for all.
  bool heavy = false;
  int64_t seed = kDefaultSeed;
};

struct Report {
  struct Chip {
    Arch arch;
    std::string device;
    std::string evidence;
  };
  struct Skipped {
    Arch arch;
    std::string reason;
  };
  // Only where all of an operator's cases ran.
  struct Coverage {
    Arch arch;
    std::string op;
    int64_t kernels;
    std::vector<std::string> not_launched;
  };
  // For a case whose tier demands the same bits, and that ran on several chips.
  struct Agreement {
    std::string op;
    std::string name;
    bool same_bits;
  };

  Selection selection;
  std::vector<Chip> chips;
  std::vector<Skipped> skipped;
  std::vector<Row> rows;  // Case by case, and within a case in the order of `chips`.
  std::vector<Coverage> coverage;
  std::vector<Agreement> agreements;

  // One sentence for each thing that went wrong.
  std::vector<std::string> Failures() const;
  // What was run, and counts of the rows, the agreements and the kernels, a line each.
  std::vector<std::string> Summary() const;
};

// The operators, cut down to the selected cases. Selecting none is an error.
absl::StatusOr<std::vector<Operator>> SelectCases(const Selection& selection);

// Hears of each row as it finishes, with the report so far and the number of rows to come in all.
using Progress = std::function<void(const Report& report, int64_t total_rows)>;

// Skips the packages whose chip is absent, and fails if all are.
absl::StatusOr<Report> RunSuite(const Selection& selection, const std::vector<Package>& packages,
                                const Progress& progress);

// A figure of Accuracy, or nothing.
std::string RatioText(const std::optional<double>& ratio);

}  // namespace lockstep::conformance
