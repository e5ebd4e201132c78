// The files that a report is written as. docs/conformance.md describes them.
#pragma once

#include <string>

#include "conformance/reporting/report.h"

namespace lockstep::conformance {

std::string ToJson(const Report& report);

// One page that needs no script and no other file.
std::string ToHtml(const Report& report);

}  // namespace lockstep::conformance
