#include "page/page.h"

#include "base/error.h"

namespace hookline {

void write_page(const Snapshot&, const Sink&) { throw Error{"this build cannot write a page"}; }

}  // namespace hookline
