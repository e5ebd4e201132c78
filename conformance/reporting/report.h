// Everything that one run of the suite found, or several runs together.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/runtime/arch.h"
#include "conformance/support/row.h"

namespace lockstep::conformance {

struct Selection {
  std::string op;    // Empty for all.
  std::string name;  // A case or a family. Empty for all.
  bool heavy = false;
  int64_t seed = kDefaultSeed;

  // Such as "the operator gemm, heavy cases included".
  std::string Describe() const;
};

// What the kernels were made from. A text is empty if it is not known.
struct Build {
  std::string compiler;
  std::string commit;
  bool dirty = false;  // Tracked files differed from the commit.

  std::string CommitText() const;
  friend bool operator==(const Build&, const Build&) = default;
};

enum class Verdict : uint8_t {
  kPassed,
  kFailed,
  kIncomplete,  // Nothing failed, but not everything could be compared.
};

std::string VerdictName(Verdict verdict);

// One case, with its row for each chip of a report. A chip that did not run it has null.
struct CaseRows {
  std::vector<const Row*> rows;

  const Row& Any() const;
  // Nothing unless the tier demands the same bits and several chips ran the case. A chip that
  // failed has no bits to agree with.
  std::optional<bool> SameBits() const;
  // Whether chips that each passed still broke the tier's demand between them.
  bool BitsDiffer() const;
};

struct Report {
  // A merged report may have several of one kind, such as a GPU beside its simulation.
  struct Chip {
    Arch arch;
    std::string device;
    std::string evidence;
    Build build;
  };
  struct Skipped {
    Arch arch;
    std::string reason;
  };
  // Only where all of an operator's cases ran.
  struct Coverage {
    size_t chip;
    std::string op;
    int64_t kernels;
    std::vector<std::string> not_launched;
  };
  struct Source {
    std::string file;
    Selection selection;
  };

  Selection selection;
  std::vector<Source> merged_from;  // Empty for the report of one run.
  std::vector<Chip> chips;
  std::vector<Skipped> skipped;
  std::vector<Row> rows;
  std::vector<Coverage> coverage;

  // The arch, and as much more as tells this chip from the others.
  std::string ChipName(size_t chip) const;
  // In the order of their first rows, into which they point.
  std::vector<CaseRows> Cases() const;
  std::vector<std::string> OperatorNames() const;

  // One sentence for each thing that went wrong.
  std::vector<std::string> Failures() const;
  // Those of them that belong to no single row.
  std::vector<std::string> SharedFailures() const;
  // What keeps a merged report from speaking for one version of the library on all chips.
  std::vector<std::string> Gaps() const;
  Verdict Judge() const;
  // The verdict, and the evidence that it rests on.
  std::string Headline() const;
  // What was run, and counts of the rows, the agreements and the kernels, a line each.
  std::vector<std::string> Summary() const;
};

}  // namespace lockstep::conformance
