// Shows that the suite can fail, by putting a faulty host function in front of real kernels.
#include "conformance/runner/suite.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "conformance/attention/procedures.h"
#include "conformance/reporting/formats.h"
#include "conformance/reporting/report.h"
#include "conformance/runner/run.h"
#include "conformance/support/device_buffer.h"
#include "conformance/support/device_tensor.h"
#include "conformance/support/package.h"

namespace lockstep::conformance {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

const Package& Sound() { return LinkedPackages().at(Arch::kGfx950); }

Package With(GemmFunction* gemm) {
  Package package = Sound();
  package.gemm = gemm;
  return package;
}

template <auto kEdit>
absl::Status Edited(const GemmArgs& args, hipStream_t stream) {
  GemmArgs edited = args;
  kEdit(edited);
  return Sound().gemm(edited, stream);
}

Report RunOn(const std::vector<Package>& packages, const std::string& name) {
  return RunSuite({.name = name, .seed = 5}, packages).value();
}

std::string FailureOf(GemmFunction* gemm, const std::string& name) {
  return RunOn({With(gemm)}, name).rows.at(0).failure;
}

template <auto kEdit>
std::string FailureOfGdn(const std::string& op, const std::string& name) {
  const auto edited = [](auto args) {
    kEdit(args);
    return args;
  };
  Package package = Sound();
  package.gdn = [](const GdnArgs& args, hipStream_t stream) {
    return Sound().gdn(decltype(edited)()(args), stream);
  };
  package.gdn_scan = [](const GdnScanArgs& args, hipStream_t stream) {
    return Sound().gdn_scan(decltype(edited)()(args), stream);
  };
  return RunSuite({.op = op, .name = name}, {package})->rows.at(0).failure;
}

TEST(PlantedFault, InTheGatedDeltaNet) {
  constexpr auto kLoseState = [](auto& args) { args.state.input = nullptr; };
  constexpr auto kFirstHeadsGates = [](auto& args) { args.g.head_stride = 0; };
  constexpr auto kIgnoreIndices = [](auto& args) {
    args.state.indices = nullptr;
    args.state.pool_slots = 0;
  };
  for (const char* op : {"gdn", "gdn_fwd_h"}) {
    EXPECT_THAT(FailureOfGdn<kLoseState>(op, "decay/none"), HasSubstr("head 0")) << op;
    EXPECT_THAT(FailureOfGdn<kFirstHeadsGates>(op, "dense/batch"), HasSubstr("head 1")) << op;
    EXPECT_THAT(FailureOfGdn<kIgnoreIndices>(op, "pool/padding"), HasSubstr("sequence 0")) << op;
  }
}

TEST(PlantedFault, LostTailOfK) {
  constexpr auto kLoseOne = [](GemmArgs& args) { --args.k; };
  for (const char* name : {"tails/i8", "tails/f16", "sums/long"}) {
    EXPECT_THAT(FailureOf(Edited<kLoseOne>, name), HasSubstr("elements are wrong")) << name;
  }
}

TEST(PlantedFault, UnwrittenRow) {
  EXPECT_THAT(
      FailureOf(Edited<[](GemmArgs& args) { --args.m; }>, "tails/bf16"),
      AllOf(HasSubstr("37x203x75 nn bf16 to bf16: gemm_bf16_"), HasSubstr("c[36, 0] is nan")));
  EXPECT_THAT(FailureOf(Edited<[](GemmArgs& args) { --args.m; }>, "large_output/small"),
              HasSubstr("row 2000"));
}

TEST(PlantedFault, AccessPastTheEndFailsOnlyItsOwnCase) {
  EXPECT_THAT(FailureOf(Edited<[](GemmArgs& args) { ++args.m; }>, "ties/f16"),
              HasSubstr("running the kernel"));
  EXPECT_EQ(FailureOf(Sound().gemm, "ties/f16"), "");
}

TEST(PlantedFault, IgnoredStride) {
  EXPECT_THAT(FailureOf(Edited<[](GemmArgs& args) { args.lda = args.k; }>, "views/f16"),
              HasSubstr("c[1, 0] is nan"));
  EXPECT_THAT(FailureOf(Edited<[](GemmArgs& args) { args.ldc = args.n; }>, "views/f16"),
              HasSubstr("outside the tensor"));
}

TEST(PlantedFault, StrideCutTo32Bits) {
  constexpr auto kCut = [](GemmArgs& args) { args.lda = static_cast<uint32_t>(args.lda * 2) / 2; };
  EXPECT_THAT(FailureOf(Edited<kCut>, "far/stride_over_4gib"), HasSubstr("c[1, 0] is nan"));
}

TEST(PlantedFault, IgnoredOption) {
  EXPECT_THAT(FailureOf(Edited<[](GemmArgs& args) { args.instruction.reset(); }>, "options/i8"),
              HasSubstr("expected UNIMPLEMENTED"));
}

TEST(PlantedFault, IgnoredStream) {
  const auto on_default_stream = [](const GemmArgs& args, hipStream_t) {
    return Sound().gemm(args, nullptr);
  };
  EXPECT_THAT(FailureOf(on_default_stream, "graph"), HasSubstr("capture"));
}

// Scratch memory of the library's own does no harm until two calls use it at once.
TEST(PlantedFault, ScratchMemoryThatStreamsShare) {
  static void* scratch = nullptr;
  const DeviceBuffer buffer = DeviceBuffer::Allocate(1 << 20).value();
  scratch = buffer.data();
  constexpr auto kInScratch = [](auto args) {
    if constexpr (requires { args.split; }) {
      args.split.workspace = scratch;
    } else {
      args.workspace = scratch;
    }
    return args;
  };
  using InScratch = decltype(kInScratch);
  Package package = Sound();
  package.gemm = [](const GemmArgs& args, hipStream_t stream) {
    return Sound().gemm(InScratch()(args), stream);
  };
  package.prefill = [](const PrefillArgs& args, hipStream_t stream) {
    return Sound().prefill(InScratch()(args), stream);
  };
  package.mha = [](const MhaArgs& args, hipStream_t stream) {
    return Sound().mha(InScratch()(args), stream);
  };
  package.gdn = [](const GdnArgs& args, hipStream_t stream) {
    return Sound().gdn(InScratch()(args), stream);
  };
  // These two have no workspace, so they pass an input through the scratch memory.
  package.gdn_scan = [](const GdnScanArgs& args, hipStream_t stream) {
    GdnScanArgs staged = args;
    staged.g = {static_cast<const float*>(scratch), args.batch.heads, 1};
    const int64_t row_bytes = 4 * args.batch.heads;
    const int64_t stride = 4 * args.g.token_stride;
    const absl::Status copied = Sound().tile_copy(
        {args.batch.total_tokens, row_bytes, args.g.data, stride, scratch, row_bytes}, stream);
    return copied.ok() ? Sound().gdn_scan(staged, stream) : copied;
  };
  package.tile_copy = [](const TileCopyArgs& args, hipStream_t stream) {
    TileCopyArgs in = args;
    TileCopyArgs out = args;
    out.source = in.destination = scratch;
    const absl::Status copied = Sound().tile_copy(in, stream);
    return copied.ok() ? Sound().tile_copy(out, stream) : copied;
  };
  for (const std::string call : {"gemm", "prefill", "mha", "gdn", "scan", "tile_copy"}) {
    EXPECT_THAT(RunOn({package}, "streams/" + call).rows.at(0).failure,
                HasSubstr("stream 0: against a lone call"))
        << call;
    EXPECT_EQ(RunOn({package}, "slices/" + call).rows.at(0).failure, "") << call;
  }
}

template <auto kEdit>
std::string PrefillFailure(const Case& test_case) {
  Package package = Sound();
  package.prefill = [](const PrefillArgs& args, hipStream_t stream) {
    PrefillArgs edited = args;
    kEdit(edited);
    return Sound().prefill(edited, stream);
  };
  return RunCase({.name = "prefill"}, test_case, package, kDefaultSeed).failure;
}

template <auto kEdit>
std::string PrefillFailure(const std::string& name) {
  return PrefillFailure<kEdit>(SelectCases({.op = "prefill", .name = name})->at(0).cases.at(0));
}

TEST(PlantedFault, AttentionWithWrongKeysOrFormats) {
  using Args = PrefillArgs;
  const std::vector<std::string> failures = {
      PrefillFailure<[](Args& args) { ++args.window_left; }>("mixed/window_sinks_split"),
      PrefillFailure<[](Args& args) { args.sinks = nullptr; }>("options/sinks"),
      PrefillFailure<[](Args& args) { args.kv_type = DataType::kF8E4M3Fnuz; }>("fp8/every_code"),
      PrefillFailure<[](Args& args) { args.lse_base = LseBase::kNatural; }>("known/lse")};
  EXPECT_THAT(failures, testing::Each(HasSubstr("elements are wrong")));
  EXPECT_THAT(PrefillFailure<[](Args& args) { --args.total_kv; }>("known/7000_keys"),
              HasSubstr("the known answer"));
}

// These stay within every element's bound. The listed cases would not do for the first two, since
// their types change whenever a case is added before them.
TEST(PlantedFault, AttentionThatIsSlightlyOff) {
  using Args = PrefillArgs;
  const auto in_f16 = [](AttentionProblem problem) {
    problem.requests = {{70, 200}, {33, 20}};
    problem.type = DataType::kF16;
    return attention::MakeCase("slightly_off", attention::CallOnce, {problem});
  };
  const std::vector<std::string> failures = {
      PrefillFailure<[](Args& args) { args.rope->theta *= 1.001; }>(
          in_f16({.rope = RopeProblem{}})),
      PrefillFailure<[](Args& args) { args.logits_soft_cap *= 1.001F; }>(
          in_f16({.dim = 256, .soft_cap = 17, .deviation = 4})),
      PrefillFailure<[](Args& args) { args.v_scale = 1.003F; }>("tiles/bf16_64")};
  EXPECT_THAT(failures, testing::Each(HasSubstr("RMS error of o")));
}

TEST(Suite, NoticesAKernelThatNoCaseLaunched) {
  const Report report = RunOn({Sound()}, "ties/bf16");
  EXPECT_THAT(report.Failures(), IsEmpty());
  const std::string launched = *report.rows.at(0).findings.kernels.begin();
  const std::vector<std::string> missed = KernelsNotLaunched(Operators()[0], Sound(), report.rows);
  EXPECT_THAT(missed, AllOf(Not(IsEmpty()), Not(Contains(launched))));
  const Report unused = {.chips = report.chips, .coverage = {{.not_launched = missed}}};
  EXPECT_THAT(unused.Failures(), Contains(HasSubstr(missed[0])));
}

// Otherwise the command in a failure would run something else, or nothing.
TEST(Suite, HasNamesThatSelectOneCaseAndNeedNoQuotes) {
  for (const Operator& op : Operators()) {
    for (const Case& test_case : op.cases) {
      EXPECT_THAT(test_case.name, testing::MatchesRegex("[a-z0-9][a-zA-Z0-9_./-]*"));
      const auto is_selected = [&](const Case& other) {
        return (other.name + "/").starts_with(test_case.name + "/");
      };
      EXPECT_EQ(std::ranges::count_if(op.cases, is_selected), 1) << test_case.name;
    }
  }
}

TEST(Suite, DrawsACasesDataFromItsNameAndTheSeedAlone) {
  const auto digest = [](const std::string& name, int64_t seed) {
    const Report report = RunSuite({.op = "gemm", .name = name, .seed = seed}, {Sound()}).value();
    return std::ranges::find(report.rows, "misaligned/i8", &Row::name)->findings.digest.Hex();
  };
  EXPECT_EQ(digest("misaligned/i8", 5), digest("misaligned", 5));
  EXPECT_NE(digest("misaligned/i8", 5), digest("misaligned/i8", 6));
}

TEST(ErrorMap, ShowsWhichBlocksAreWrongOrUnwritten) {
  constexpr int64_t kSize = 130 * 3;
  const Expectation expected = {"o",
                                Tier::kBounded,
                                {DataType::kF32, {65, 2, 3, 1}},
                                std::vector<double>(kSize),
                                std::vector<double>(kSize, 1)};
  HostTensor actual = expected.model;
  actual.Set(0, 0.5);
  actual.Set(4, 1);
  actual.Set(14, 2);
  actual.Set(kSize - 2, std::nan(""));
  Accuracy accuracy;
  ASSERT_FALSE(Compare(expected, actual, accuracy).ok());
  std::vector<std::string> lines(33, "000");
  lines[0] = "590";
  lines[1] = "00x";
  lines[32] = "0n0";
  EXPECT_EQ(accuracy.error_map->lines, lines);
  EXPECT_EQ(accuracy.error_map->block_rows, 4);
}

TEST(Suite, RefusesAnEmptySelection) {
  EXPECT_THAT(SelectCases({.name = "tail"}).status().ToString(), HasSubstr("no case or family"));
  EXPECT_THAT(SelectCases({.name = "any_m/all"}).status().ToString(), HasSubstr("add --heavy"));
}

TEST(Report, ShowsAFailureAsTextWithItsCommand) {
  const auto broken = [](const GemmArgs&, hipStream_t) {
    return absl::InternalError("<b>\"&\xFF");
  };
  const Report report = RunOn({Sound(), With(broken)}, "ties/f16");
  const std::string command =
      "tools/bazel run //conformance:report -- --arch gfx950 --op gemm --case ties/f16 --seed 5";
  EXPECT_THAT(report.Failures(), testing::ElementsAre(HasSubstr(command)));
  EXPECT_EQ(report.Cases().at(0).SameBits(), false);
  EXPECT_THAT(ToHtml(report), AllOf(HasSubstr("Failed: simulated"),
                                    HasSubstr("&lt;b&gt;&quot;&amp;"), HasSubstr(command)));
  EXPECT_THAT(ToJson(report),
              AllOf(HasSubstr("\"format_version\": 1,\n \"passed\": false"),
                    HasSubstr(R"("evidence": "simulated")"), HasSubstr(R"(<b>\"&)")));
}

TEST(DeviceTensor, LiesAcrossAFourGibLineOnRequest) {
  const HostTensor host = Random(1).Normals(DataType::kF16, {30, 50});
  const DeviceTensor tensor = DeviceTensor::CopyOf(host, {.straddles_4gib = true}).value();
  const auto first = reinterpret_cast<uintptr_t>(tensor.data());
  EXPECT_EQ((first >> 32) + 1, (first + host.bytes().size() - 1) >> 32);
  EXPECT_EQ(tensor.Read().value(), host);
}

TEST(DeviceTensor, FollowsPermutedStrides) {
  const HostTensor host = Random(1).Integers(DataType::kI8, {2, 3, 4}, 0, 100);
  const DeviceTensor tensor =
      DeviceTensor::CopyOf(host, {.strides = {5, 1 << 20, 1}, .offset = 3}).value();
  uint8_t element = 0;
  ASSERT_EQ(hipMemcpy(&element, static_cast<char*>(tensor.data()) + 5 + (2 << 20) + 3, 1,
                      hipMemcpyDeviceToHost),
            hipSuccess);
  EXPECT_EQ(element, host.Get(23));
  EXPECT_EQ(tensor.Read().value(), host);
}

}  // namespace
}  // namespace lockstep::conformance
