// Small valid inputs that use most of what each format offers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lockstep::fuzz {

// It stands in the reports' texts, and must not reach a page as it is.
inline constexpr std::string_view kMarkup = "<marquee>";

std::vector<std::string> SafetensorsSeeds();
std::vector<std::string> CodeObjectSeeds();
std::vector<std::string> MachineCodeSeeds();
std::vector<std::string> ReportSeeds();
std::vector<std::string> CsvSeeds();
std::vector<std::string> CallsSeeds();
std::vector<std::string> PrebuiltSeeds();
std::vector<std::string> TritonManifestSeeds();

// A safetensors file with that header.
std::string SafetensorsOf(const std::string& header, size_t data_bytes);

}  // namespace lockstep::fuzz
