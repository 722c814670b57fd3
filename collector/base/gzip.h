// Compresses the body of an HTTP message.
#pragma once

#include <string>
#include <string_view>

#include "base/sink.h"

namespace hookline {

// At the fastest level, which already shrinks metrics to a twentieth. Throws Error.
std::string gzip(std::string_view bytes);

// The same for what `write` gives to its sink, which is never held whole.
std::string gzip_pieces(const std::function<void(const Sink&)>& write);

}  // namespace hookline
