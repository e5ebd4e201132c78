// The state behind the simulator's HIP interface.
#pragma once

#include <hip/hip_runtime_api.h>

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "tools/sim/address_space.h"
#include "tools/sim/dispatch.h"

namespace lockstep::sim {

// The objects behind one kind of HIP handle, so that a stale handle is refused.
template <typename Handle, typename T>
class Handles {
 public:
  Handle Add(T object) {
    const auto handle = reinterpret_cast<Handle>(++last_ << 4);
    objects_.emplace(handle, std::move(object));
    return handle;
  }
  T* Find(Handle handle) {
    const auto found = objects_.find(handle);
    return found == objects_.end() ? nullptr : &found->second;
  }
  bool Remove(Handle handle) { return objects_.erase(handle) > 0; }
  std::map<Handle, T>& All() { return objects_; }

 private:
  uintptr_t last_ = 0x1000;
  std::map<Handle, T> objects_;
};

struct Module {
  int device = 0;
  CodeObject object;
  uint64_t address = 0;
  std::map<std::string, hipFunction_t> functions;
};

struct Function {
  std::shared_ptr<const Module> module;
  const Kernel* kernel = nullptr;
  std::shared_ptr<const Program> program;  // Decoded at the first launch.
  Dim3 cluster = {1, 1, 1};
  Waivers waivers;
};

// Something that a stream does. A failure is reported by the next call that synchronises.
using Command = std::function<absl::Status()>;
using Graph = std::vector<Command>;

// Shared by the stream that began it and those that wait for its events.
struct Capture {
  hipStream_t origin = nullptr;
  hipStreamCaptureMode mode = hipStreamCaptureModeGlobal;
  std::thread::id thread = std::this_thread::get_id();
  Graph commands;
  bool is_invalidated = false;
};

struct Stream {
  int device = 0;
  std::shared_ptr<Capture> capture;
  std::set<size_t> follows;  // The capture's commands that its next one would come after.
};

struct Event {
  int device = 0;
  std::weak_ptr<Capture> capture;  // In which it was last recorded.
  std::set<size_t> follows;
};

struct VisibleDevice {
  const Device* product = nullptr;
  std::optional<std::string> fault;  // Not yet reported.
};

using Launcher = std::function<absl::Status(const Dispatch&)>;

// What HIP keeps for each host thread.
struct ThreadState {
  int device = 0;
  hipStreamCaptureMode capture_mode = hipStreamCaptureModeGlobal;
  hipError_t last_error = hipSuccess;
  hipError_t explained_error = hipSuccess;
  std::string explanation;
};

ThreadState& ThisThread();

// Records an error of this thread and returns it. hipGetErrorString then gives the explanation.
hipError_t Fail(hipError_t error, std::string explanation = "");

// A command that touches only device memory, on a stream that the program created.
struct QueuedCommand {
  hipStream_t stream = nullptr;
  int device = 0;
  Command command;
};

// Queued commands wait until something could observe them, and then the streams take turns. So two
// calls that wrongly share memory spoil each other, as they may on a GPU. Others run at once.
struct Runtime {
  std::vector<VisibleDevice> devices;
  std::string device_list_problem;
  AddressSpace memory;
  Handles<hipModule_t, std::shared_ptr<Module>> modules;
  Handles<hipFunction_t, Function> functions;
  Handles<hipStream_t, Stream> streams;
  Handles<hipEvent_t, Event> events;
  Handles<hipGraph_t, Graph> graphs;
  Handles<hipGraphExec_t, Graph> executable_graphs;
  std::vector<QueuedCommand> queued;
  Launcher launcher;

  // Fails if there is no device.
  [[nodiscard]] hipError_t CheckDevice(int ordinal) const;
  // The device that runs a stream's commands, or none for a bad handle.
  std::optional<int> DeviceOf(hipStream_t stream);
  hipError_t Enqueue(hipStream_t stream, Command command, bool may_wait = false);
  void RunQueued();
  // For calls that allocate or wait for a stream. They break the captures that the modes protect.
  hipError_t CheckNotCapturing();
  // For calls that wait for the whole device. They break any thread's capture, in any mode.
  hipError_t CheckNoCaptureAtAll(hipError_t otherwise);
  // Reports a device's fault, once.
  hipError_t Synchronize(int ordinal);
};

// Holds the runtime's lock.
class LockedRuntime {
 public:
  LockedRuntime();

  Runtime* operator->() const { return runtime_; }
  Runtime& operator*() const { return *runtime_; }

 private:
  std::unique_lock<std::recursive_mutex> lock_;
  Runtime* runtime_;
};

}  // namespace lockstep::sim
