// Command lines: their description, parsing, help text and exit status.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "common/runtime/arch.h"

namespace lockstep::base {

struct Flag {
  std::string name;   // With its dashes: "--output".
  std::string value;  // The value's name in the help text. Empty for a switch.
  std::string help;
  std::string alias;  // "-o"
  bool required = false;
};

// A command line that fits its command. Flags go by their full name, dashes included.
struct Arguments {
  std::vector<std::string> operands;
  std::map<std::string, std::string> flags;

  bool Has(const std::string& flag) const { return flags.contains(flag); }
  std::string Text(const std::string& flag, const std::string& fallback = "") const;
  absl::StatusOr<int64_t> Integer(const std::string& flag, int64_t fallback, int64_t lowest,
                                  int64_t highest) const;
  // The position of the flag's value in `choices`, if the flag was given.
  absl::StatusOr<std::optional<size_t>> Choice(const std::string& flag,
                                               const std::vector<std::string>& choices) const;
  // The chip that --arch names, or all of them without that flag.
  absl::StatusOr<std::vector<Arch>> Archs() const;
};

struct Command {
  std::string name;
  std::string summary;  // One line.
  // Names for the help text, which also set the count: "FILE", "[FILE]", "FILE..." or "[FILE...]".
  std::vector<std::string> operands;
  std::vector<Flag> flags;
  // Results go to stdout, progress to stderr. An error is printed by the caller.
  absl::Status (*run)(const Arguments&) = nullptr;
};

// "gfx942, gfx950 or gfx1250"
std::string ArchList();

// Takes "--flag value", "--flag=value" and "--" before operands that start with a dash.
absl::StatusOr<Arguments> Parse(const Command& command, std::span<const std::string> words);

// The two bodies of main(), for a program that is one command and for one that has several. They
// return 0 on success, 2 for bad arguments or input (kInvalidArgument), and 1 for other failures.
int Main(const Command& command, std::span<const std::string> words);
int Main(const std::string& program, std::span<const Command> commands,
         std::span<const std::string> words);

}  // namespace lockstep::base
