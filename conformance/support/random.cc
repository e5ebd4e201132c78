#include "conformance/support/random.h"

#include <array>
#include <cmath>
#include <utility>
#include <vector>

namespace lockstep::conformance {
namespace {

std::mt19937_64 SeededEngine(uint64_t seed, std::string_view stream) {
  std::vector<uint32_t> words = {static_cast<uint32_t>(seed), static_cast<uint32_t>(seed >> 32)};
  for (const char letter : stream) words.push_back(static_cast<uint8_t>(letter));
  std::seed_seq sequence(words.begin(), words.end());
  return std::mt19937_64(sequence);
}

template <typename Draw>
HostTensor Filled(DataType type, const Shape& shape, Draw draw) {
  HostTensor tensor(type, shape);
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.Set(i, draw());
  return tensor;
}

}  // namespace

Random::Random(uint64_t seed, std::string_view stream) : engine_(SeededEngine(seed, stream)) {}

int64_t Random::Integer(int64_t lowest, int64_t highest) {
  return lowest + static_cast<int64_t>(engine_() % (highest - lowest + 1));
}

double Random::Uniform(double low, double high) {
  return low + (high - low) * static_cast<double>(engine_() >> 11) * 0x1p-53;
}

double Random::Normal() {
  constexpr int kTerms = 8;
  int sum = 0;
  for (int draw = 0; draw < kTerms / 4; ++draw) {
    const uint64_t bits = engine_();
    for (int shift = 0; shift < 64; shift += 16) sum += static_cast<int>(bits >> shift & 0xFFFF);
  }
  return (sum - kTerms * 32767.5) / (65536 * std::sqrt(kTerms / 12.0));
}

std::vector<int32_t> Random::Permutation(int32_t count) {
  std::vector<int32_t> order(count);
  for (int32_t i = 0; i < count; ++i) {
    order[i] = i;
    std::swap(order[i], order[Integer(0, i)]);
  }
  return order;
}

HostTensor Random::Integers(DataType type, const Shape& shape, int64_t lowest, int64_t highest) {
  return Filled(type, shape, [&] { return Integer(lowest, highest); });
}

HostTensor Random::Uniforms(DataType type, const Shape& shape, double low, double high) {
  return Filled(type, shape, [&] { return Uniform(low, high); });
}

HostTensor Random::Normals(DataType type, const Shape& shape, double deviation) {
  return Filled(type, shape, [&] { return deviation * Normal(); });
}

void Random::ScatterAnyBits(HostTensor& tensor, int one_in) {
  const uint32_t sign = 1U << (8 * SizeOf(tensor.type()) - 1);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (Integer(1, one_in) != 1) continue;
    tensor.Set(i, INFINITY);
    const uint32_t infinity = tensor.Bits(i);
    const auto any = static_cast<uint32_t>(Integer(0, UINT32_MAX));
    const std::array<uint32_t, 8> choices = {any,     any,      any,          0,
                                             any % 8, infinity, infinity + 1, infinity - 1};
    const uint32_t bits = choices.at(Integer(0, 7));
    tensor.SetBits(i, bits ^ (Integer(0, 1) == 0 ? 0 : sign));
  }
}

}  // namespace lockstep::conformance
