#include "tools/sim/matrix/test_operands.h"

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "common/runtime/arch.h"
#include "tools/sim/matrix/formats.h"
#include "tools/sim/matrix/matrix.h"
#include "tools/sim/matrix/model.h"

namespace lockstep::sim {

using enum MatrixOperand;

const MatrixInstruction& Named(Arch arch, std::string_view name) {
  const MatrixInstruction* instruction = FindMatrixInstruction(arch, name);
  if (instruction == nullptr) throw std::invalid_argument("no instruction " + std::string(name));
  return *instruction;
}

uint32_t BitsFor(MatrixType type, float value) {
  switch (type) {
    case MatrixType::kF32:
      return std::bit_cast<uint32_t>(value);
    case MatrixType::kF16:
      return FloatToHalf(value);
    case MatrixType::kBf16:
      return FloatToBf16(value);
    case MatrixType::kInt8:
      return static_cast<int32_t>(value);
    default:
      return Encode(static_cast<SmallFloat>(type), value, /*saturate=*/false);
  }
}

std::optional<std::filesystem::path> AmdDataFolder() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets a variable.
  const char* value = std::getenv("LOCKSTEP_AMD_DATA");
  if (value == nullptr) return std::nullopt;
  return value;
}

std::vector<std::vector<std::string>> ReadCsv(const std::filesystem::path& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot open " + path.string());
  std::vector<std::vector<std::string>> rows;
  for (std::string line; std::getline(file >> std::ws, line);) {
    if (line.ends_with('\r')) line.pop_back();
    std::istringstream cells(line);
    rows.emplace_back();
    for (std::string cell; std::getline(cells, cell, ',');) rows.back().push_back(cell);
  }
  return rows;
}

TestOperands::TestOperands(const MatrixInstruction& instruction, const MatrixOptions& options)
    : instruction_(&instruction), options_(options) {
  for (const MatrixOperand operand : {kA, kB, kAccumulator, kScaleA, kScaleB}) {
    const OperandShape shape = ShapeOf(instruction, options, operand);
    shapes_.at(static_cast<int>(operand)) = shape;
    std::vector<Place>& places = places_.at(static_cast<int>(operand));
    places.resize(static_cast<size_t>(shape.rows) * shape.columns);
    for (int lane = 0; lane < LaneCount(instruction); ++lane) {
      for (int element = 0; element < shape.ElementsPerLane(); ++element) {
        const auto cell = CellAt(instruction, options, operand, lane, element);
        if (cell) places.at((cell->row * shape.columns) + cell->column) = {lane, element};
      }
    }
  }
  (*this)[kScaleA][0].fill(0x7F7F7F7F);
  (*this)[kScaleB][0].fill(0x7F7F7F7F);
}

void TestOperands::SetElement(MatrixOperand operand, int lane, int element, uint32_t bits) {
  const int width = shapes_.at(static_cast<int>(operand)).bits;
  const int first = element * width;
  const uint64_t mask = ((uint64_t{1} << width) - 1) << (first % 32);
  const uint64_t placed = (uint64_t{bits} << (first % 32)) & mask;
  for (int part = 0; part < 2 && (mask >> (32 * part)) != 0; ++part) {
    uint32_t& word = (*this)[operand].at((first / 32) + part).at(lane);
    word = (word & ~(mask >> (32 * part))) | (placed >> (32 * part));
  }
}

void TestOperands::SetBits(MatrixOperand operand, int row, int column, uint32_t bits) {
  const Place place = PlaceOf(operand, row, column);
  SetElement(operand, place.lane, place.element, bits);
}

void TestOperands::Set(MatrixOperand operand, int row, int column, float value) {
  MatrixType type = (operand == kA ? TypeOfA : TypeOfB)(*instruction_, options_);
  if (operand == kAccumulator && type != MatrixType::kInt8) type = MatrixType::kF32;
  SetBits(operand, row, column, BitsFor(type, value));
}

const TestOperands::Registers& TestOperands::Multiply() {
  sim::Multiply(*instruction_, options_, Pointers());
  return d_;
}

const TestOperands::Registers& TestOperands::MultiplyPlainly() {
  sim::MultiplyPlainly(*instruction_, options_, Pointers());
  return d_;
}

uint32_t TestOperands::BitsOfD(int row, int column) const {
  const Place place = PlaceOf(kAccumulator, row, column);
  return d_.at(place.element).at(place.lane);
}

double TestOperands::D(int row, int column) const {
  const uint32_t bits = BitsOfD(row, column);
  if (instruction_->type_a == MatrixType::kInt8) return static_cast<int32_t>(bits);
  return std::bit_cast<float>(bits);
}

TestOperands::Place TestOperands::PlaceOf(MatrixOperand operand, int row, int column) const {
  const int index = static_cast<int>(operand);
  return places_.at(index).at((row * shapes_.at(index).columns) + column);
}

MatrixRegisters TestOperands::Pointers() {
  d_ = {};
  const auto first = [this](MatrixOperand operand) { return (*this)[operand].data(); };
  return {first(kA), first(kB), first(kAccumulator), d_.data(), first(kScaleA), first(kScaleB)};
}

}  // namespace lockstep::sim
