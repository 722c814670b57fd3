// Which of the .NET runtime's events hookline asks for, and what it makes of them.
#pragma once

#include "sources/eventpipe/translator.h"

namespace hookline::dotnet {

Subscription subscribe(const TallySettings& settings, std::string_view version);
std::unique_ptr<Translator> make_translator(EventTally& tally, bool saw_start);

}  // namespace hookline::dotnet
