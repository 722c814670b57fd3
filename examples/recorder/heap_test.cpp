// A GoogleTest that asserts on a runtime's events, with no root and no BPF.
#include <hookline/testing.h>
#include <hookline/vm.h>

namespace {

namespace vm = hookline::vm;
using namespace hookline::testing;

// The runtime under test.
void collect(int dead_objects) {
  HOOKLINE_NAMED_SCOPE(gc, vm::gc, "young");
  for (int object = 0; object < dead_objects; ++object) HOOKLINE_FIRE(vm::object_free, nullptr, 16);
  gc.at_end.freed_bytes = 16 * dead_objects;
}

using Heap = RegistryTest;

TEST_F(Heap, FreesObjectsInsideTheCollection) {
  const Recorder recorder{"vm"};
  collect(2);
  EXPECT_THAT(recorder.events(),
              InOrder(Fired<vm::gc::begin>(HasField("collector", "young")),
                      Fired<vm::object_free>(), Fired<vm::gc::end>(HasField("freed_bytes", 32))));
}

TEST_F(Heap, IsNotHeardBeforeTheLivePhase) {
  hookline_set_phase(HOOKLINE_PHASE_START);
  const Recorder recorder{"vm"};
  collect(2);
  EXPECT_THAT(recorder.events(), testing::IsEmpty());
}

}  // namespace
