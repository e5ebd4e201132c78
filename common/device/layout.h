// Where the bytes of a tile lie in LDS, and which lane holds which. For host and device.
#pragma once

namespace lockstep {

// The widest access of one lane, and the unit in which tiles are copied and swizzled.
inline constexpr int kChunkBytes = 16;

template <typename T>
constexpr T CeilDiv(T value, int divisor) {
  return (value + divisor - 1) / divisor;
}

// <algorithm> needs the HIP device headers, which device code does without.
constexpr int Min(int a, int b) { return a < b ? a : b; }
constexpr int Max(int a, int b) { return a < b ? b : a; }

// A place in a row-major tile. Counting bytes lets one layout serve every element type.
struct Coord {
  int row = 0;
  int byte = 0;

  friend constexpr bool operator==(Coord, Coord) = default;
  friend constexpr Coord operator+(Coord a, Coord b) { return {a.row + b.row, a.byte + b.byte}; }
};

// Permutes each row's bytes by XOR with a mask that is linear in the bits of the row's number.
// It is its own inverse.
struct Swizzle {
  static constexpr int kRowBits = 6;
  int flips[kRowBits] = {};

  // The row bits chosen by `row_bits`, lowest first, flip `granule`, twice that, and so on. Rows
  // that differ in those bits then put the same granule in different banks.
  static constexpr Swizzle Of(int row_bits, int granule) {
    Swizzle swizzle;
    for (int bit = 0; bit < kRowBits; ++bit) {
      if ((row_bits >> bit & 1) == 0) continue;
      swizzle.flips[bit] = granule;
      granule *= 2;
    }
    return swizzle;
  }

  constexpr int Mask(int row) const {
    int mask = 0;
    for (int bit = 0; bit < kRowBits; ++bit) mask ^= (row >> bit & 1) * flips[bit];
    return mask;
  }

  // The bits of a byte's position that some row flips.
  constexpr int Bits() const {
    int bits = 0;
    for (const int flip : flips) bits |= flip;
    return bits;
  }

  friend constexpr Swizzle operator^(Swizzle a, Swizzle b) {
    for (int bit = 0; bit < kRowBits; ++bit) a.flips[bit] ^= b.flips[bit];
    return a;
  }
};

// A tile in LDS: rows that are swizzled, padded or neither.
struct TileLayout {
  int rows = 0;
  int row_bytes = 0;
  int pad_bytes = 0;  // Unused bytes after each row.
  Swizzle swizzle;

  constexpr int Pitch() const { return row_bytes + pad_bytes; }
  constexpr int Bytes() const { return rows * Pitch(); }
  constexpr int Offset(Coord at) const {
    return at.row * Pitch() + (at.byte ^ swizzle.Mask(at.row));
  }

  // The tile's LDS address must be a multiple of this.
  constexpr int Alignment() const {
    int alignment = kChunkBytes;
    while (alignment <= swizzle.Bits()) alignment *= 2;
    return alignment;
  }

  // The swizzle keeps chunks whole and within their row.
  constexpr bool IsValid() const {
    return swizzle.Bits() == 0 || (swizzle.Bits() % kChunkBytes == 0 &&
                                   row_bytes % Alignment() == 0 && pad_bytes % Alignment() == 0);
  }

  // A move from an address in the tile, split into an XOR and an addition. With a swizzle, the
  // place and the move must have no set bit in common. The addition fits an instruction's offset
  // field, so a lane needs one register per distinct XOR for all its reads.
  constexpr int XorOf(Coord by) const { return Offset(by) & swizzle.Bits(); }
  constexpr int AddendOf(Coord by) const { return Offset(by) & ~swizzle.Bits(); }
  constexpr int Advance(int address, Coord by) const {
    return (address ^ XorOf(by)) + AddendOf(by);
  }
};

// Deals a tile out to threads. In each piece, consecutive threads fill consecutive LDS bytes, which
// is the only order that direct-to-LDS loads can write; the swizzle moves their sources instead.
struct CopyPlan {
  TileLayout layout;
  int threads = 0;
  int lane_bytes = kChunkBytes;

  constexpr int SourceRows() const { return layout.rows; }
  constexpr int SourceRowBytes() const { return layout.row_bytes; }
  constexpr int Units() const { return layout.rows * (layout.row_bytes / lane_bytes); }
  constexpr int Pieces() const { return CeilDiv(Units(), threads); }
  // Pieces in which no thread is spare.
  constexpr int FullPieces() const { return Units() / threads; }
  constexpr bool IsValid() const { return layout.IsValid() && layout.row_bytes % lane_bytes == 0; }

  constexpr bool IsActive(int thread, int piece) const {
    return piece < FullPieces() || piece * threads + thread < Units();
  }
  constexpr Coord Source(int thread, int piece) const {
    const Coord at = Unswizzled(thread, piece);
    return {at.row, at.byte ^ layout.swizzle.Mask(at.row)};
  }
  // Equals layout.Offset(Source(thread, piece)).
  constexpr int Destination(int thread, int piece) const {
    return (piece * threads + thread) * lane_bytes +
           Unswizzled(thread, piece).row * layout.pad_bytes;
  }

 private:
  constexpr Coord Unswizzled(int thread, int piece) const {
    const int per_row = layout.row_bytes / lane_bytes;
    // Spelled out for the usual case, so that the compiler sees one column for all pieces.
    if (threads % per_row == 0) {
      return {piece * (threads / per_row) + thread / per_row, thread % per_row * lane_bytes};
    }
    const int unit = piece * threads + thread;
    return {unit / per_row, unit % per_row * lane_bytes};
  }
};

// The lane map of a square matrix instruction. The wave is cut into groups of `extent` lanes. A
// lane holds one row of the first operand, one column of the second and one column of the result;
// its group says which k, and which rows of the result.
struct FragmentLayout {
  int wave_size = 0;
  int extent = 0;
  int run = 0;  // Consecutive result rows in consecutive registers.

  constexpr int Groups() const { return wave_size / extent; }
  constexpr int Group(int lane) const { return lane / extent; }
  constexpr int Index(int lane) const { return lane % extent; }
  constexpr int ResultRegisters() const { return extent / Groups(); }
  constexpr int ResultRow(int lane, int reg) const {
    return reg % run + run * (Group(lane) + Groups() * (reg / run));
  }
};

}  // namespace lockstep
