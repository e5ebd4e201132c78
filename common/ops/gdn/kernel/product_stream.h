// Runs a stretch of a chunk's products, with their fragments read ahead and other tasks in the
// gaps.
#pragma once

#include "common/device/builtins.h"
#include "common/device/interleave.h"
#include "common/device/layout.h"

namespace lockstep::gdn {

// Products are numbered as in ChunkOrder.
struct Stretch {
  int from = 0;
  int to = 0;
  int reads_to = 0;  // It reads ahead for what follows, up to this product.
  int terms = 1;     // How many operands each fragment meets.
  int idle = 0;      // The tasks go on for the time of so many more products.
};

// One matrix instruction of a product.
struct Turn {
  int term = 0;
  int part = 0;
  int tile = 0;  // Of columns.
};

// read(n) gives product n's fragment. Waiting for pairs of fragments saves instructions, but on
// gfx1250 it confines them to the first 256 registers.
template <typename Mma, typename Order, int kTiles, int kAhead, bool kAwaitsPairs = false>
class ProductStream {
 public:
  // Where no stretch has read ahead for that product.
  template <int kFrom, typename Read>
  LOCKSTEP_DEVICE void Start(const Read& read) {
    Unroll<kAhead>([&](int i)
                       __attribute__((flatten)) { fragments_[kFrom + i] = read(kFrom + i); });
    SchedBarrier();
  }

  // Calls multiply(step, fragment, turn) for each instruction. The tasks' windows count those.
  template <Stretch kStretch, typename Read, typename Multiply, typename... Tasks>
  LOCKSTEP_DEVICE void Run(const Read& read, const Multiply& multiply, const Tasks&... tasks) {
    constexpr int kPerTerm = Mma::kParts * kTiles;
    constexpr int kTurns = kStretch.terms * kPerTerm;
    constexpr int kReads = Min(kStretch.to, kStretch.reads_to - kAhead) - kStretch.from;
    InterleaveExactly<kTurns*(kStretch.to - kStretch.from + kStretch.idle)>(
        [&](int i) __attribute__((flatten)) {
          const int n = kStretch.from + i / kTurns;
          const Turn turn = {i % kTurns / kPerTerm, i % kPerTerm / kTiles, i % kTiles};
          if (n >= kStretch.to || (turn.part > 0 && Order::At(n).IsHalfEmpty())) return;
          if (kAwaitsPairs && i % kTurns == 0 && n % 2 == 0)
            Await(fragments_[n], fragments_[n + 1]);
          multiply(Order::At(n), fragments_[n], turn);
        },
        Spread<0, Max(kTurns * kReads, 1), kReads>([&](int i) __attribute__((flatten)) {
          fragments_[kStretch.from + kAhead + i] = read(kStretch.from + kAhead + i);
        }),
        tasks...);
  }

 private:
  // One wait for both, since a wait takes an instruction's time too.
  static LOCKSTEP_DEVICE void Await(const Mma::Operand& first, const Mma::Operand& second) {
    asm volatile("" : : "v"(first), "v"(second));
  }

  Mma::Operand fragments_[Order::kEnd];
};

}  // namespace lockstep::gdn
