// libFuzzer on one parser: fuzzer --parser=NAME CORPUS_DIRECTORY [libFuzzer's options]
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <span>
#include <string>
#include <string_view>
#include <system_error>

#include "absl/status/status.h"
#include "tools/base/files.h"
#include "tools/fuzz/parsers.h"

namespace {

const lockstep::fuzz::Parser* parser = nullptr;

[[noreturn]] void Refuse(const std::string& message) {
  std::cerr << message << '\n';
  std::exit(2);
}

}  // namespace

// NOLINTNEXTLINE(readability-non-const-parameter): libFuzzer's signature.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  // libFuzzer passes over what starts with two dashes.
  constexpr std::string_view kFlag = "--parser=";
  const std::span words(*argv, *argc);
  if (words.size() >= 3 && std::string_view(words[1]).starts_with(kFlag) && words[2][0] != '-')
    parser = lockstep::fuzz::FindParser(words[1] + kFlag.size());
  if (parser == nullptr) {
    std::string names;
    for (const lockstep::fuzz::Parser& known : lockstep::fuzz::Parsers()) names += " " + known.name;
    Refuse("Usage: fuzzer --parser=NAME DIRECTORY_OR_FILE [-OPTION...]\nParsers:" + names);
  }
  const std::filesystem::path corpus = words[2];
  std::error_code error;
  if (std::filesystem::is_regular_file(corpus, error)) return 0;
  std::filesystem::create_directories(corpus, error);  // A failure shows below.
  for (size_t i = 0; i < parser->seeds.size(); ++i) {
    const absl::Status status =
        lockstep::base::WriteFile(corpus / ("seed-" + std::to_string(i)), parser->seeds[i]);
    if (!status.ok()) Refuse(std::string(status.message()));
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  parser->Check({reinterpret_cast<const char*>(data), size});
  return 0;
}
