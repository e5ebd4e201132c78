// What the lists of attention cases are written with.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "conformance/attention/problem.h"
#include "conformance/attention/procedures.h"

namespace lockstep::conformance::attention {

using Requests = std::vector<Request>;

// A type and a width, for each of which there are kernels.
struct Form {
  DataType type;
  int64_t dim;
};

class CaseList {
 public:
  explicit CaseList(std::vector<Form> forms) : forms_(std::move(forms)) {}

  bool IsMha() const { return forms_[0].dim == kMhaDim; }

  // The problems take the forms in turn, each case starting with another.
  void Add(const std::string& name, Problems problems,
           const Procedure& procedure = CallEveryKernel) {
    for (size_t i = 0; i < problems.size(); ++i)
      Apply(forms_[(cases_.size() + i) % forms_.size()], problems[i]);
    AddAsGiven(name, std::move(problems), procedure);
  }

  // One case for each form.
  void AddPerForm(const std::string& family, Problems problems,
                  const Procedure& procedure = CallEveryKernel) {
    for (const Form& form : forms_) {
      for (AttentionProblem& problem : problems) Apply(form, problem);
      AddAsGiven(absl::StrCat(family, "/", DataTypeName(form.type), "_", form.dim), problems,
                 procedure);
    }
  }

  // One case, with each problem in every form.
  void AddInEveryForm(const std::string& name, const Problems& problems,
                      const Procedure& procedure = CallEveryKernel) {
    Problems all;
    for (const AttentionProblem& problem : problems) all.insert(all.end(), forms_.size(), problem);
    Add(name, all, procedure);
  }

  void AddAsGiven(const std::string& name, Problems problems,
                  const Procedure& procedure = CallEveryKernel) {
    cases_.push_back(MakeCase(name, procedure, std::move(problems)));
  }
  void Append(const std::vector<Case>& cases) {
    cases_.insert(cases_.end(), cases.begin(), cases.end());
  }
  const std::vector<Case>& cases() const { return cases_; }

 private:
  static void Apply(const Form& form, AttentionProblem& problem) {
    problem.type = form.type;
    problem.dim = form.dim;
  }

  std::vector<Form> forms_;
  std::vector<Case> cases_;
};

inline void Fill(HostTensor& tensor,
                 const std::function<double(int64_t token, int64_t channel)>& value) {
  const int64_t width = tensor.shape()[2];
  for (int64_t i = 0; i < tensor.size(); ++i)
    tensor.Set(i, value(i / width / tensor.shape()[1], i % width));
}

inline void Fill(HostTensor& tensor, double value) {
  Fill(tensor, [=](int64_t, int64_t) { return value; });
}

inline Edit Constants(double q, double k, double v) {
  return [=](AttentionInputs& inputs) {
    Fill(inputs.q, q);
    Fill(inputs.k, k);
    Fill(inputs.v, v);
  };
}

inline bool OneIn(int count, Random& random) { return random.Integer(1, count) == 1; }

template <typename T>
T Pick(std::initializer_list<T> choices, Random& random) {
  return choices.begin()[random.Integer(0, std::ssize(choices) - 1)];
}

// The library computes in f32, and the reference must start from the same value.
inline double Real(double low, double high, Random& random) {
  return static_cast<float>(random.Uniform(low, high));
}

template <typename Args>
struct Mistake {
  std::string naming;  // What the message must hold.
  std::function<void(Args&)> make;
  absl::StatusCode code = absl::StatusCode::kInvalidArgument;
};

// extreme_cases.cc
void AddUnseenKeys(CaseList& list);
void AddExtremeValues(CaseList& list);
// merge_cases.cc
std::vector<Case> MergeCases();
// numerics_cases.cc. The second takes all of the operator's other cases.
std::vector<Case> InvarianceCases(bool is_mha);
std::vector<Case> WithReproducibleCases(bool is_mha, std::vector<Case> cases);
// option_cases.cc. A `plain` problem keeps to the options that every kernel has.
void AddOptions(CaseList& list);
void AddRandomOptions(AttentionProblem& p, bool plain, Random& random);
std::vector<Mistake<PrefillArgs>> OptionMistakes();
// serving_cases.cc
void AddServingCalls(CaseList& list);
void AddF16Mha(CaseList& list);
// mla_cases.cc
std::vector<Case> MlaCases();
// refusal_cases.cc
std::vector<Case> MlaRefusals();
std::vector<Case> PrefillRefusals();
std::vector<Case> MhaRefusals();
// reproducible_cases.cc. `dim` is that of MHA or MLA, or else the cases are prefill's.
std::vector<Case> ReproduciblePlanCases(int64_t dim);
// random_cases.cc
Case RandomMixes(std::string name, bool is_mha, int count);
Case RandomSteps(std::string name, bool is_mla, int count);
// upstream_cases.cc
std::vector<Case> UpstreamPrefillCases();
std::vector<Case> UpstreamMhaCases();

}  // namespace lockstep::conformance::attention
