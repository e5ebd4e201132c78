// A GEMM call apart from any chip: where its tensors lie, and what a kernel is told of it.
#pragma once

#include <cstdint>

#include "common/gemm.h"
#include "common/ops/gemm/config.h"
#include "common/ops/gemm/params.h"

namespace lockstep {

// A batch of matrices as it lies in memory. Counts are in elements.
struct StoredMatrix {
  const char* name = "";
  const void* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t ld = 0;
  int element_bytes = 1;
  int64_t batch = 1;
  int64_t batch_stride = 0;

  bool Empty() const { return rows == 0 || columns == 0 || batch == 0; }
  uintptr_t Address() const { return reinterpret_cast<uintptr_t>(data); }
  // With no second row or matrix a stride means nothing, and must not slow or stop the call.
  int64_t StrideBytes() const { return Empty() ? 0 : (rows == 1 ? columns : ld) * element_bytes; }
  int64_t BatchStrideBytes() const {
    return Empty() || batch == 1 ? 0 : batch_stride * element_bytes;
  }
  // Whether the address, both strides and the length of a row are multiples of this.
  bool IsAlignedTo(int bytes) const;
};

// One of the two inputs, with its scales.
struct GemmSide {
  StoredMatrix matrix;
  bool k_is_row = false;
  GemmTiles tiles;
  GemmScale scale;
  StoredMatrix scales;
  int shared_rows = 1;  // Of the operand, for each row of scales.

  static GemmSide A(const GemmArgs& args);
  static GemmSide B(const GemmArgs& args);

  // Its block scales as kernels read them.
  GemmScales StepScales(int64_t k) const;
  bool IsTiled() const { return tiles != GemmTiles(); }
};

StoredMatrix StoredC(const GemmArgs& args);
StoredMatrix StoredBias(const GemmArgs& args);
StoredMatrix StoredSource(const PreshuffleArgs& args);

bool IsBlockKind(Scaling kind);
// The columns that an order of scales keeps together, or 0 if it has no tiles.
int TileColumns(ScaleOrder order);

GemmKind KindOf(const GemmArgs& args);
bool GathersRows(const GemmArgs& args);
// Whether the inputs are cut into digits, as reproducible mode does with floats. Integers are exact
// in the kernels of the default mode.
bool IsSliced(const GemmArgs& args);
// Scales and bias can then bring in a NaN, whose bits differ between chips.
bool NeedsOneNanPass(const GemmArgs& args);
// Along k; at least one.
int64_t GemmSteps(const GemmArgs& args);
int64_t GemmWorkspaceBytes(const GemmArgs& args, int parts);
// Of copies of the row-major MX scales of one product in ScaleOrder::kTiled32x4.
int64_t TiledScaleBytes(const GemmArgs& args);

// With several parts, the product goes to the workspace and the reduction finishes it.
GemmParams MakeGemmParams(const GemmArgs& args, int parts);
AnyGemmParams MakeAnyGemmParams(const GemmArgs& args);
GemmReduceParams MakeReduceParams(const GemmArgs& args, int parts);
// Makes `args` take its scales from those copies.
TileScalesParams DivertScales(GemmArgs& args, char* copies);
PreshuffleParams MakePreshuffleParams(const PreshuffleArgs& args);

}  // namespace lockstep
