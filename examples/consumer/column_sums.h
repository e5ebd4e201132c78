// What the kernel and the host agree on.
#pragma once

inline constexpr int kThreads = 128;

struct ColumnSumsArgs {
  const int* matrix;  // Row-major, aligned to 16 bytes.
  int* sums;
  int rows;
  int columns;  // A multiple of 4.
};
