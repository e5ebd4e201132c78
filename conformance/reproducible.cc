#include "conformance/reproducible.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "absl/status/status.h"

namespace lockstep::conformance {
namespace {

bool IsNamedBy(const Case& test_case, const std::string& name) {
  return test_case.name == name || test_case.name.starts_with(name + "/");
}

Case TwinOf(Case test_case, bool heavy) {
  std::ranges::replace(test_case.name, '/', '_');
  test_case.name.insert(0, "reproducible/");
  test_case.tier = Tier::kIdentical;
  test_case.heavy |= heavy;
  return test_case;
}

}  // namespace

void AddReproducibleTwins(const std::vector<std::string>& light,
                          const std::vector<std::string>& heavy, std::vector<Case>& cases) {
  std::vector<Case> left = cases;
  std::erase_if(left, [](const Case& each) { return each.tier == Tier::kIdentical; });
  for (const auto* names : {&light, &heavy}) {
    for (const std::string& name : *names) {
      const auto is_named = [&](const Case& each) { return IsNamedBy(each, name); };
      for (const Case& each : left) {
        if (is_named(each)) cases.push_back(TwinOf(each, names == &heavy));
      }
      if (std::erase_if(left, is_named) > 0) continue;
      cases.push_back(
          TwinOf({.name = name,
                  .run = [](Trial&) { return absl::NotFoundError("there is no such case"); }},
                 false));
    }
  }
}

float SumAsTree(TreeLeaves leaves) {
  for (size_t distance = leaves.size() / 2; distance > 0; distance /= 2) {
    for (size_t i = 0; i < distance; ++i) leaves[i] += leaves[i + distance];
  }
  return leaves[0];
}

HostTensor OutputOf(DataType type, const Shape& shape, std::vector<double> values) {
  for (double& value : values) value = std::isnan(value) ? NAN : value;
  return {type, shape, values};
}

void ScatterAnyBits(HostTensor& tensor, int one_in, Random& random) {
  const int bytes = SizeOf(tensor.type());
  const uint32_t sign = 1U << (8 * bytes - 1);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (random.Integer(1, one_in) != 1) continue;
    tensor.Set(i, INFINITY);
    const uint32_t infinity = tensor.Bits(i);
    const auto any = static_cast<uint32_t>(random.Integer(0, UINT32_MAX));
    const std::array<uint32_t, 8> choices = {any,     any,      any,          0,
                                             any % 8, infinity, infinity + 1, infinity - 1};
    const uint32_t bits = choices.at(random.Integer(0, 7)) ^ (random.Integer(0, 1) == 0 ? 0 : sign);
    std::memcpy(&tensor.bytes()[i * bytes], &bits, bytes);
  }
}

}  // namespace lockstep::conformance
