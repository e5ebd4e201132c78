// Cases whose inputs are not finite where no query looks, or are finite but huge.
#pragma once

#include "conformance/attention/case_list.h"

namespace lockstep::conformance::attention {

void AddUnseenKeys(CaseList& list);
void AddExtremeValues(CaseList& list);

}  // namespace lockstep::conformance::attention
