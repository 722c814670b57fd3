#include "base/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <climits>
#include <memory>

#include "base/error.h"

namespace hookline {

std::string gzip_pieces(const std::function<void(const Sink&)>& write) {
  constexpr int window_with_gzip_header = MAX_WBITS + 16;
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, window_with_gzip_header, MAX_MEM_LEVEL,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw Error{"there is no memory to compress with"};
  }
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> ending{&stream, deflateEnd};
  std::string packed;
  std::array<char, 16384> block{};
  const auto compress = [&](std::string_view bytes, int flush) {
    if (bytes.size() > UINT_MAX) throw Error{"cannot compress {} bytes", bytes.size()};
    stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream.avail_in = static_cast<uInt>(bytes.size());
    do {
      stream.next_out = reinterpret_cast<Bytef*>(block.data());
      stream.avail_out = block.size();
      deflate(&stream, flush);
      packed.append(block.data(), block.size() - stream.avail_out);
    } while (stream.avail_out == 0);
  };
  write([&](std::string_view bytes) { compress(bytes, Z_NO_FLUSH); });
  compress({}, Z_FINISH);
  return packed;
}

std::string gzip(std::string_view bytes) {
  return gzip_pieces([bytes](const Sink& sink) { sink(bytes); });
}

}  // namespace hookline
