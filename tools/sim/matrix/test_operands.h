// Registers for tests, addressed by row and column.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/runtime/arch.h"
#include "tools/sim/lanes.h"
#include "tools/sim/matrix/matrix.h"

namespace lockstep::sim {

// Throws if there is none.
const MatrixInstruction& Named(Arch arch, std::string_view name);

// The nearest value of the type.
uint32_t BitsFor(MatrixType type, float value);

// The folder of AMD's tables and captures, if LOCKSTEP_AMD_DATA names one
// (docs/internals/simulator.md).
std::optional<std::filesystem::path> AmdDataFolder();

// The lines of a file, cut at its commas.
std::vector<std::vector<std::string>> ReadCsv(const std::filesystem::path& path);

// Starts as zeros, with scales of 1.
class TestOperands {
 public:
  using Registers = std::array<Lanes, 16>;

  explicit TestOperands(const MatrixInstruction& instruction, const MatrixOptions& options = {});

  Registers& operator[](MatrixOperand operand) { return registers_.at(static_cast<int>(operand)); }

  void SetElement(MatrixOperand operand, int lane, int element, uint32_t bits);
  void SetBits(MatrixOperand operand, int row, int column, uint32_t bits);
  // For A, B and C.
  void Set(MatrixOperand operand, int row, int column, float value);

  // Writes a D of its own, and returns it.
  const Registers& Multiply();
  const Registers& MultiplyPlainly();

  [[nodiscard]] uint32_t BitsOfD(int row, int column) const;
  [[nodiscard]] double D(int row, int column) const;

 private:
  struct Place {
    int lane, element;
  };

  [[nodiscard]] Place PlaceOf(MatrixOperand operand, int row, int column) const;
  MatrixRegisters Pointers();

  const MatrixInstruction* instruction_;
  MatrixOptions options_;
  std::array<Registers, 5> registers_ = {};
  Registers d_ = {};
  std::array<OperandShape, 5> shapes_ = {};
  std::array<std::vector<Place>, 5> places_;
};

}  // namespace lockstep::sim
