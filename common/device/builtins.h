// The vocabulary of device code that is the same on every chip.
#pragma once

#include <cstdint>
#include <utility>

// Registers hold arrays only if every index is a constant, so nothing is left to the inliner.
#define LOCKSTEP_DEVICE __attribute__((device, always_inline, flatten)) inline
#define LOCKSTEP_KERNEL(threads) \
  extern "C" __attribute__((global, amdgpu_flat_work_group_size(threads, threads))) void

namespace lockstep {

template <typename T, int kCount>
using Vector = T __attribute__((ext_vector_type(kCount)));

// Untyped registers.
template <int kBytes>
using Words = Vector<uint32_t, kBytes / 4>;

template <typename To, typename From>
LOCKSTEP_DEVICE To BitCast(From from) {
  return __builtin_bit_cast(To, from);
}

// Calls body(kBegin) to body(kEnd - 1) in straight-line code.
template <int kBegin, int kEnd, typename Body>
LOCKSTEP_DEVICE void UnrollRange(const Body& body) {
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) __attribute__((flatten)) {
    (body(kBegin + kIndex), ...);
  }(std::make_integer_sequence<int, kEnd - kBegin>());
}

template <int kCount, typename Body>
LOCKSTEP_DEVICE void Unroll(const Body& body) {
  UnrollRange<0, kCount>(body);
}

// The `index`th run of kBytes in `whole`.
template <int kBytes, typename Whole>
LOCKSTEP_DEVICE Words<kBytes> Part(const Whole& whole, int index) {
  Words<kBytes> part;
  const auto words = BitCast<Words<sizeof(Whole)>>(whole);
  Unroll<kBytes / 4>([&](int i) { part[i] = words[index * (kBytes / 4) + i]; });
  return part;
}

template <typename Whole, typename Piece>
LOCKSTEP_DEVICE void SetPart(Whole& whole, int index, Piece part) {
  constexpr int kWords = sizeof(Piece) / 4;
  Unroll<kWords>([&](int i) { whole[index * kWords + i] = part[i]; });
}

// Workgroups and grids have one dimension.
LOCKSTEP_DEVICE int ThreadId() { return static_cast<int>(__builtin_amdgcn_workitem_id_x()); }
LOCKSTEP_DEVICE unsigned WorkgroupId() { return __builtin_amdgcn_workgroup_id_x(); }

// Needs no register to have been kept since the kernel's start, as ThreadId() does.
template <int kWaveSize>
LOCKSTEP_DEVICE int LaneId() {
  unsigned lane = __builtin_amdgcn_mbcnt_lo(~0U, 0);
  if (kWaveSize == 64) lane = __builtin_amdgcn_mbcnt_hi(~0U, lane);
  __builtin_assume(lane < kWaveSize);
  return static_cast<int>(lane);
}

// Moves a value that all lanes share into a scalar register.
LOCKSTEP_DEVICE int Uniform(int value) { return __builtin_amdgcn_readfirstlane(value); }

LOCKSTEP_DEVICE bool AnyLane(bool condition) { return __builtin_amdgcn_ballot_w64(condition) != 0; }

LOCKSTEP_DEVICE bool IsFinite(float value) { return __builtin_isfinite(value) != 0; }

// Finds NaN and infinities at one instruction for four values. It may also take values above 1e19
// for such.
struct FiniteProbe {
  template <int kCount>
  LOCKSTEP_DEVICE void Add(const Vector<float, kCount>& values) {
    static_assert(kCount % 4 == 0);
    const auto pair = [&](int i) { return BitCast<Vector<float, 2>>(Part<8>(values, i)); };
    Unroll<kCount / 4>(
        [&](int i) { sums = __builtin_elementwise_fma(pair(2 * i), pair(2 * i + 1), sums); });
  }
  LOCKSTEP_DEVICE void Add(float value) { sums[0] += value; }
  LOCKSTEP_DEVICE bool FiredInAnyLane() const { return AnyLane(!IsFinite(sums[0] + sums[1])); }

  Vector<float, 2> sums = 0;
};

// Keeps the compiler from moving memory accesses across this point. It emits nothing.
LOCKSTEP_DEVICE void CompilerFence() { asm volatile("" ::: "memory"); }

// Keeps the compiler from moving any instruction across this point. It emits nothing.
LOCKSTEP_DEVICE void SchedBarrier() { __builtin_amdgcn_sched_barrier(0); }

// Has a scalar computed here. The compiler would gather a loop's counters at its end.
template <typename T>
LOCKSTEP_DEVICE T Pinned(T scalar) {
  asm volatile("" : "+s"(scalar));
  return scalar;
}

LOCKSTEP_DEVICE int PinnedPerLane(int value) {
  asm volatile("" : "+v"(value));
  return value;
}

// Has a value computed by now, so that a later use of the same expression finds it in a register.
// Unlike pinning, this costs nothing if the value is the same in every iteration of a loop.
template <typename T>
LOCKSTEP_DEVICE void Precompute(const T& scalar) {
  asm volatile("" ::"s"(scalar));
}

LOCKSTEP_DEVICE void PrecomputePerLane(int value) { asm volatile("" ::"v"(value)); }

// Hides how a lane's value was computed, so that the compiler builds on it and does not rearrange
// the sum into a separate register for each use, or fuse its rounding with the next.
template <typename T>
LOCKSTEP_DEVICE T Opaque(T value) {
  asm("" : "+v"(value));
  return value;
}

// LDS addresses are integers, because swizzles apply XOR to them.
using LdsAddress = int;

template <typename T>
using InLds = __attribute__((address_space(3))) T;
template <typename T>
using InGlobal = __attribute__((address_space(1))) T;

// NOLINTBEGIN(modernize-avoid-c-style-cast): no other cast changes a pointer's address space.

template <typename T>
LOCKSTEP_DEVICE InGlobal<T>* GlobalPointer(const void* address) {
  return (InGlobal<T>*)address;
}

// The workgroup's LDS. Call it once per kernel.
template <int kBytes>
LOCKSTEP_DEVICE LdsAddress AllocateLds() {
  // NOLINTNEXTLINE(bugprone-dynamic-static-initializers): LDS is never initialised.
  __attribute__((shared, aligned(1024))) static char lds[kBytes];
  return static_cast<LdsAddress>(reinterpret_cast<uintptr_t>((InLds<char>*)lds));
}

// The kernel's argument where it lies. What is read through the named argument is loaded at the
// kernel's start and kept in scalar registers, or in scratch if it is indexed.
template <typename Params>
LOCKSTEP_DEVICE const Params& KernelArgument() {
  return *(const Params*)__builtin_amdgcn_kernarg_segment_ptr();
}

// The same, to be read anew. The compiler would keep what it has read before in registers.
template <typename Params>
LOCKSTEP_DEVICE const Params& FreshKernelArgument() {
  return *(const Params*)Pinned(__builtin_amdgcn_kernarg_segment_ptr());
}

// Has the first kBytes of the kernel's argument fetched at once. The compiler reads each field
// where it is needed, and a launch's first waves would then miss the cache time after time.
template <int kBytes>
LOCKSTEP_DEVICE void PrefetchKernelArgument() {
  constexpr int kLineWords = 16;
  using Constant = __attribute__((address_space(4))) const int;
  int any = 0;
  Unroll<(kBytes + 63) / 64>([&](int line) {
    any |= ((Constant*)__builtin_amdgcn_kernarg_segment_ptr())[line * kLineWords];
  });
  asm("" ::"s"(any));
}

// NOLINTEND(modernize-avoid-c-style-cast)

template <typename T>
LOCKSTEP_DEVICE InLds<T>* LdsPointer(LdsAddress address) {
  return reinterpret_cast<InLds<T>*>(static_cast<uintptr_t>(address));
}

// LLVM makes an LDS read of which it knows nothing wait for every direct-to-LDS load in flight,
// which would undo any pipeline. A restrict parameter gives the read an alias scope and so exempts
// it, yet claims nothing about accesses outside this call. The caller's own waits and barriers
// order the read.
template <typename T>
LOCKSTEP_DEVICE T ReadWithoutImplicitWait(const InLds<T>* __restrict pointer) {
  return *pointer;
}

template <int kBytes>
LOCKSTEP_DEVICE Words<kBytes> ReadLds(LdsAddress address) {
  return ReadWithoutImplicitWait<Words<kBytes>>(LdsPointer<Words<kBytes>>(address));
}

template <typename T>
LOCKSTEP_DEVICE void WriteLds(LdsAddress address, T value) {
  *LdsPointer<T>(address) = value;
}

// Global accesses at any alignment: the HSA runtime runs all three chips in unaligned access mode.
template <typename T>
struct __attribute__((packed)) Unaligned {
  T value;
};

template <typename T>
LOCKSTEP_DEVICE T ReadGlobal(const char* address) {
  return GlobalPointer<const Unaligned<T>>(address)->value;
}

template <typename T>
LOCKSTEP_DEVICE void WriteGlobal(void* address, T value) {
  GlobalPointer<Unaligned<T>>(address)->value = value;
}

// An entry of an array that no kernel changes while this one runs, which allows a scalar load.
template <typename T>
LOCKSTEP_DEVICE T ReadConstant(const T* array, int index) {
  using Constant = __attribute__((address_space(4))) const T;
  return reinterpret_cast<Constant*>(reinterpret_cast<uintptr_t>(array))[index];
}

}  // namespace lockstep
