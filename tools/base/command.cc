#include "tools/base/command.h"

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <new>
#include <string>
#include <system_error>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/runtime/status_macros.h"
#include "tools/base/errors.h"
#include "tools/base/printable.h"

namespace lockstep::base {
namespace {

bool IsHelp(const std::string& word) { return word == "--help" || word == "-h"; }

std::string Spelling(const Flag& flag) {
  return flag.value.empty() ? flag.name : absl::StrCat(flag.name, " ", flag.value);
}

std::string Usage(const Command& command) {
  std::string text = absl::StrCat("Usage: ", command.name);
  for (const std::string& operand : command.operands) absl::StrAppend(&text, " ", operand);
  for (const Flag& flag : command.flags) {
    absl::StrAppend(&text, flag.required ? " " : " [", Spelling(flag), flag.required ? "" : "]");
  }
  return text + "\n";
}

std::string Help(const Command& command) {
  std::string text = absl::StrCat(Usage(command), "\n", command.summary, "\n");
  if (!command.flags.empty()) text += "\n";
  const auto label = [](const Flag& flag) {
    return (flag.alias.empty() ? "" : flag.alias + ", ") + Spelling(flag);
  };
  size_t width = 0;
  for (const Flag& flag : command.flags) width = std::max(width, label(flag).size());
  for (const Flag& flag : command.flags) {
    absl::StrAppendFormat(&text, "  %-*s  %s\n", width, label(flag), flag.help);
  }
  return text;
}

// Consumes the flag at words[at] and its value.
absl::Status ParseFlag(const Command& command, std::span<const std::string> words, size_t& at,
                       Arguments& arguments) {
  const std::string& word = words[at];
  const size_t equals = word.find('=');
  const std::string name = word.substr(0, equals);
  const auto flag = std::ranges::find_if(
      command.flags, [&](const Flag& known) { return name == known.name || name == known.alias; });
  if (flag == command.flags.end()) return Invalid("unknown option ", name);

  std::string value;
  if (equals != std::string::npos) {
    if (flag->value.empty()) return Invalid(name, " takes no value");
    value = word.substr(equals + 1);
  } else if (!flag->value.empty() && at + 1 < words.size() && !words[at + 1].starts_with("--")) {
    value = words[++at];
  }
  if (!flag->value.empty() && value.empty()) return Invalid(name, " needs a value: ", flag->value);
  if (!arguments.flags.emplace(flag->name, value).second) return Invalid(name, " is given twice");
  return absl::OkStatus();
}

absl::Status CheckOperands(const Command& command, const std::vector<std::string>& given) {
  const std::vector<std::string>& names = command.operands;
  if (given.size() < names.size() && !names[given.size()].starts_with('[')) {
    return Invalid(names[given.size()], " is missing");
  }
  const bool open_ended = !names.empty() && names.back().find("...") != std::string::npos;
  if (given.size() > names.size() && !open_ended) {
    return Invalid("unexpected argument '", given[names.size()], "'");
  }
  return absl::OkStatus();
}

// `bazel run` starts a program among its runfiles, but the user's paths start where the user is.
void ReturnToUsersDirectory() {
  const char* directory = std::getenv("BUILD_WORKING_DIRECTORY");
  std::error_code error;
  const std::string current = std::filesystem::current_path(error);
  if (directory != nullptr && current.find(".runfiles/") != std::string::npos) {
    std::filesystem::current_path(directory, error);
  }
}

absl::Status Run(const Command& command, const Arguments& arguments) {
  ReturnToUsersDirectory();
  // A write past the size limit must fail, not kill the program and leave its temporary file.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    LOCKSTEP_RETURN_IF_ERROR(command.run(arguments));
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of host memory");
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    return absl::DataLossError("cannot write to standard output");
  }
  return absl::OkStatus();
}

// A message may have lines of its own, but the paths and other words that it quotes may not.
std::string ErrorText(const absl::Status& status, std::span<const std::string> words) {
  std::map<std::string, std::string> spellings;
  for (const std::string& word : words) {
    for (const std::string& part : {word, word.substr(word.find('=') + 1)}) {
      if (PrintableLine(part) != part) spellings[part] = PrintableLine(part);
    }
  }
  return Printable(absl::StrReplaceAll(status.message(), spellings));
}

}  // namespace

std::string Arguments::Text(const std::string& flag, const std::string& fallback) const {
  return Has(flag) ? flags.at(flag) : fallback;
}

absl::StatusOr<int64_t> Arguments::Integer(const std::string& flag, int64_t fallback,
                                           int64_t lowest, int64_t highest) const {
  if (!Has(flag)) return fallback;
  int64_t value = 0;
  if (absl::SimpleAtoi(Text(flag), &value) && value >= lowest && value <= highest) return value;
  return Invalid(flag, " is '", Text(flag), "'; expected an integer from ", lowest, " to ",
                 highest);
}

absl::StatusOr<std::optional<size_t>> Arguments::Choice(
    const std::string& flag, const std::vector<std::string>& choices) const {
  if (!Has(flag)) return std::optional<size_t>();
  const auto choice = std::ranges::find(choices, Text(flag));
  if (choice != choices.end()) return std::optional<size_t>(choice - choices.begin());
  return Invalid(flag, " is '", Text(flag), "'; expected one of ", absl::StrJoin(choices, ", "));
}

absl::StatusOr<std::vector<Arch>> Arguments::Archs() const {
  std::vector<std::string> names(kArchs.size());
  std::ranges::transform(kArchs, names.begin(), ArchName);
  LOCKSTEP_ASSIGN_OR_RETURN(const std::optional<size_t> choice, Choice("--arch", names));
  return choice ? std::vector{kArchs.at(*choice)} : std::vector(kArchs.begin(), kArchs.end());
}

std::string ArchList() {
  std::string list;
  for (const Arch arch : kArchs)
    list.append(list.empty() ? "" : arch == kArchs.back() ? " or " : ", ").append(ArchName(arch));
  return list;
}

absl::StatusOr<Arguments> Parse(const Command& command, std::span<const std::string> words) {
  Arguments arguments;
  bool only_operands = false;
  for (size_t at = 0; at < words.size(); ++at) {
    if (only_operands || words[at].size() < 2 || !words[at].starts_with('-')) {
      arguments.operands.push_back(words[at]);
    } else if (words[at] == "--") {
      only_operands = true;
    } else {
      LOCKSTEP_RETURN_IF_ERROR(ParseFlag(command, words, at, arguments));
    }
  }
  LOCKSTEP_RETURN_IF_ERROR(CheckOperands(command, arguments.operands));
  for (const Flag& flag : command.flags) {
    if (flag.required && !arguments.Has(flag.name)) return Invalid(Spelling(flag), " is missing");
  }
  return arguments;
}

int Main(const Command& command, std::span<const std::string> words) {
  if (std::any_of(words.begin(), std::ranges::find(words, "--"), IsHelp)) {
    absl::PrintF("%s", Help(command));
    return 0;
  }
  const absl::StatusOr<Arguments> arguments = Parse(command, words);
  const absl::Status status = arguments.ok() ? Run(command, *arguments) : arguments.status();
  if (status.ok()) return 0;
  std::fflush(stdout);
  absl::FPrintF(stderr, "%s: %s\n%s", command.name, ErrorText(status, words),
                arguments.ok() ? "" : Usage(command));
  return absl::IsInvalidArgument(status) ? 2 : 1;
}

int Main(const std::string& program, std::span<const Command> commands,
         std::span<const std::string> words) {
  std::string help = absl::StrCat("Usage: ", program, " COMMAND [ARGUMENT...]\n\n");
  for (Command command : commands) {
    if (!words.empty() && words[0] == command.name) {
      command.name = absl::StrCat(program, " ", command.name);
      return Main(command, words.subspan(1));
    }
    absl::StrAppendFormat(&help, "  %-10s %s\n", command.name, command.summary);
  }
  absl::StrAppend(&help, "\n'", program, " COMMAND --help' lists a command's options.\n");
  if (!words.empty() && (IsHelp(words[0]) || words[0] == "help")) {
    absl::PrintF("%s", help);
    return 0;
  }
  if (!words.empty()) {
    absl::FPrintF(stderr, "%s: unknown command '%s'\n", program, PrintableLine(words[0]));
  }
  absl::FPrintF(stderr, "%s", help);
  return 2;
}

}  // namespace lockstep::base
