// The tables of docs/internals/instruction-coverage.md.
#pragma once

#include <string>
#include <string_view>

#include "tools/coverage/instructions.h"

namespace lockstep::coverage {

struct Coverage {
  NamesByArch shipped;
  NamesByArch by_aiter;
  NamesByArch by_triton;
};

// Keeps the text of `page` that comes before its tables.
std::string WithTables(std::string_view page, Coverage coverage);

// Every instruction in that chip's table.
Names ListedIn(std::string_view page, Arch arch);

}  // namespace lockstep::coverage
