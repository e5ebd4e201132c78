#include "tools/coverage/instructions.h"

#include <deque>
#include <filesystem>
#include <mutex>
#include <system_error>
#include <unordered_set>

#include "common/runtime/status_macros.h"
#include "tools/base/files.h"
#include "tools/sim/code_object.h"
#include "tools/sim/hip/controls.h"
#include "tools/sim/launch.h"
#include "tools/sim/observer.h"
#include "tools/sim/program.h"
#include "tools/sim/wave.h"

namespace lockstep::coverage {
namespace {

void Insert(const sim::Instruction& instruction, Names& names) {
  for (const sim::Instruction* half = &instruction; half != nullptr; half = half->partner.get()) {
    const sim::Modifiers& modifiers = half->modifiers;
    names.insert(half->mnemonic + (modifiers.to_lds ? "+lds" : "") + (modifiers.dpp ? "+dpp" : "") +
                 (modifiers.sdwa ? "+sdwa" : ""));
  }
}

class Recorder : public sim::Observer {
 public:
  void OnInstruction(const sim::Wave& wave, const sim::Instruction& instruction) override {
    if (instruction.opcode == nullptr) return;
    const sim::Unit unit = instruction.opcode->unit;
    const bool needs_a_lane =
        sim::IsVectorAlu(unit) || unit == sim::Unit::kVectorMemory || unit == sim::Unit::kLds;
    if (!needs_a_lane || wave.Exec() != 0) executed_.insert(&instruction);
  }

  void AddTo(Names& names) const {
    for (const sim::Instruction* instruction : executed_) Insert(*instruction, names);
  }

 private:
  std::unordered_set<const sim::Instruction*> executed_;
};

}  // namespace

absl::StatusOr<NamesByArch> ContainedIn(std::string_view file) {
  LOCKSTEP_ASSIGN_OR_RETURN(const sim::CodeObject object, sim::ParseCodeObject(file));
  NamesByArch names;
  for (const sim::Kernel& kernel : object.kernels) {
    const sim::Program program(object, kernel);
    for (const sim::Instruction& instruction : program.Instructions()) {
      Insert(instruction, names[object.arch]);
    }
  }
  return names;
}

absl::StatusOr<NamesByArch> ContainedBelow(const std::string& directory) {
  NamesByArch all;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(directory, error), end;
       !error && entry != end; entry.increment(error)) {
    if (entry->path().extension() != ".hsaco") continue;
    LOCKSTEP_ASSIGN_OR_RETURN(const std::string file,
                              base::ReadFile(entry->path(), sim::kMaxCodeObjectBytes));
    LOCKSTEP_ASSIGN_OR_RETURN(NamesByArch contained, ContainedIn(file));
    for (auto& [arch, names] : contained) all[arch].merge(names);
  }
  if (error || all.empty()) return absl::NotFoundError("found no code objects in " + directory);
  return all;
}

absl::StatusOr<Names> ExecutedBy(const std::function<absl::Status()>& run) {
  Names names;
  const sim::ScopedLauncher launcher([&names](const sim::Dispatch& dispatch) {
    std::mutex mutex;
    std::deque<Recorder> recorders;
    absl::Status status = sim::RunGrid(dispatch, {}, [&](uint64_t /*workgroup*/) {
      const std::scoped_lock lock(mutex);
      return &recorders.emplace_back();
    });
    for (const Recorder& recorder : recorders) recorder.AddTo(names);
    return status;
  });
  LOCKSTEP_RETURN_IF_ERROR(run());
  return names;
}

}  // namespace lockstep::coverage
