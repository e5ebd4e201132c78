// The parsers that read other people's files, and what each must do with any bytes at all.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace lockstep::fuzz {

struct Parser {
  std::string name;
  // Valid inputs.
  std::vector<std::string> seeds;
  // Parses the input and uses the result as the tools do.
  absl::Status (*read)(std::string_view input);

  // Whether the input was accepted. Throws if a refusal is not one short printable line, or if what
  // was accepted breaks a promise of its parser.
  bool Check(std::string_view input) const;
};

const std::vector<Parser>& Parsers();

// Null if there is none of that name.
const Parser* FindParser(std::string_view name);

}  // namespace lockstep::fuzz
