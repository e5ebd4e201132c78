// For a source that is compiled once for each chip, with LOCKSTEP_CHIP as the chip's name.
#pragma once

#define LOCKSTEP_QUOTE(text) LOCKSTEP_QUOTE_UNEXPANDED(text)
#define LOCKSTEP_QUOTE_UNEXPANDED(text) #text

// For #include: a file of the chip's package, or of its kernels/ or tests/.
// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): these are paths.
#define LOCKSTEP_CHIP_FILE(file) LOCKSTEP_QUOTE(LOCKSTEP_CHIP/file)
#define LOCKSTEP_CHIP_KERNELS(file) LOCKSTEP_QUOTE(LOCKSTEP_CHIP/kernels/file)
#define LOCKSTEP_CHIP_TESTS(file) LOCKSTEP_QUOTE(LOCKSTEP_CHIP/tests/file)
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

#define LOCKSTEP_CHIP_ARCH ::lockstep::ArchNamed(LOCKSTEP_QUOTE(LOCKSTEP_CHIP)).value()

// Defines the chip's functions of a list of entry_points.h as calls of Dispatcher(). Their names
// are qualified, so each compiles only if it matches its declaration.
#define LOCKSTEP_DEFINE_ENTRY_POINTS(list)                                       \
  LOCKSTEP_##list##_ENTRY_POINTS(LOCKSTEP_DEFINE_ENQUEUE, LOCKSTEP_DEFINE_QUERY, \
                                 LOCKSTEP_SKIP_ENTRY_POINT)
#define LOCKSTEP_DEFINE_ENQUEUE(Name, name)                                      \
  absl::Status LOCKSTEP_CHIP::Name(const Name##Args& args, hipStream_t stream) { \
    return Dispatcher().Run(args, stream);                                       \
  }
#define LOCKSTEP_DEFINE_QUERY(Name, name)                                         \
  absl::StatusOr<KernelPlan> LOCKSTEP_CHIP::Query##Name(const Name##Args& args) { \
    return Dispatcher().Query(args);                                              \
  }
