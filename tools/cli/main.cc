#include <string>
#include <vector>

#include "tools/base/command.h"
#include "tools/bench/calibrate/command.h"
#include "tools/bench/command.h"
#include "tools/bench/peers/aiter/command.h"
#include "tools/bench/peers/triton/command.h"
#include "tools/bench/replay/command.h"
#include "tools/cli/check/command.h"
#include "tools/cli/run/command.h"
#include "tools/inspect/command.h"
#include "tools/layout/command.h"

int main(int argc, char** argv) {
  // One row per subcommand. Each is a function that returns its lockstep::base::Command.
  // clang-format off
  const std::vector<lockstep::base::Command> commands = {
      lockstep::cli::RunCommand(),       lockstep::cli::CheckCommand(),
      lockstep::bench::BenchCommand(),   lockstep::bench::CalibrateCommand(),
      lockstep::bench::PeersCommand(),   lockstep::bench::TritonCommand(),
      lockstep::bench::ReplayCommand(),  lockstep::layout::LayoutCommand(),
      lockstep::inspect::InspectCommand(),
  };
  // clang-format on
  return lockstep::base::Main("lockstep", commands,
                              std::vector<std::string>(argv + 1, argv + argc));
}
