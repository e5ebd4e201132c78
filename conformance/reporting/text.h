// Text for people. What it is made from may come from anyone's file.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "conformance/support/expectation.h"

namespace lockstep::conformance {

// Printable, and safe as the content or a quoted attribute of an HTML or XML element.
std::string Escape(std::string_view text);

// A ratio of Accuracy, or nothing.
std::string RatioText(const std::optional<double>& ratio);

// Such as "99.5%", and such as "1.7e-03". Each is empty where there is no figure.
std::string ShareText(const Accuracy& accuracy);
std::string RelativeErrorText(const Accuracy& accuracy);

// Such as "relative error 1.7e-03, 99.5% of the allowed error", or as much of it as is known.
std::string AccuracyText(const Accuracy& accuracy);

}  // namespace lockstep::conformance
