#include "conformance/support/reproducible.h"

#include <algorithm>
#include <cmath>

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

}  // namespace lockstep::conformance
