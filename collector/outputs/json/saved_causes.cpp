#include "outputs/json/saved_causes.h"

#include <algorithm>
#include <utility>

#include "outputs/json/json_builders.h"

namespace hookline {
namespace {

constexpr size_t max_saved_frames = 512;  // of one stack

JsonShape frames_into(Frames& frames) {
  return list_of(text_to(
      [&frames](const std::string& frame) { append_within(frames, frame, max_saved_frames); }));
}

template <typename Target>
JsonShape bytes_into(Target& target) {
  return whole_into<std::int64_t>(target, 0, INT64_MAX);
}

}  // namespace

JsonShape SavedCauses::pauses_into(SlowPauses& pauses) {
  const auto set_event = [this](const std::string& name) {
    pause_.event = kind_of(name);
    if (!is_pause(pause_.event)) throw WrongJsonValue{"is not gc_pause or vm_pause"};
  };
  JsonShape list = list_of(object_of(
      {needed("event", text_to(set_event)), needed("at_seconds", seconds_as_ns_into(pause_.at_ns)),
       needed("seconds", seconds_as_ns_into(pause_.duration_ns)),
       maybe("cause", text_into(pause_.cause)),
       needed("verdict",
              text_to([this](const std::string& name) { pause_.verdict = verdict_named(name); })),
       maybe("to_safepoint_seconds", seconds_as_ns_into(pause_.to_safepoint_ns)),
       maybe("cpu_seconds", seconds_as_ns_into(pause_.cpu_ns)),
       maybe("run_queue_seconds", seconds_as_ns_into(pause_.run_queue_ns)),
       maybe("major_faults", count_into(pause_.major_faults)),
       maybe("throttled", flag_into(pause_.throttled)), maybe("stack", frames_into(pause_.stack))},
      [this, &pauses] {
        append_within(pauses.longest, std::exchange(pause_, {}), SlowPauses::max_listed);
      }));
  list.begin = [&pauses] { pauses.are_judged = true; };
  return list;
}

JsonShape SavedCauses::verdicts_into(SlowPauses& pauses) {
  Shapes members;
  for (const VerdictWords& each : pause_verdicts) {
    VerdictTotal& total = pauses.total_of(each.verdict);
    members.push_back(
        maybe(each.name, object_of({needed("count", count_into(total.count)),
                                    needed("seconds", seconds_as_ns_into(total.total_ns))})));
  }
  JsonShape shape = object_of(std::move(members));
  shape.begin = [&pauses] { pauses.are_judged = true; };
  return shape;
}

void SavedCauses::settle(SlowPauses& pauses) {
  SlowPauses listed;
  for (const SlowPause& pause : pauses.longest) listed.add(pause);
  for (const VerdictWords& each : pause_verdicts) {
    VerdictTotal& stated = pauses.total_of(each.verdict);
    if (stated.count < listed.total_of(each.verdict).count) stated = listed.total_of(each.verdict);
  }
  pauses.longest = std::move(listed.longest);
}

JsonShape SavedCauses::stacks_into(std::vector<CountedStack>& stacks) {
  return list_of(object_of({needed("count", count_into(stack_.count)),
                            maybe("seconds", seconds_as_ns_into(stack_.total_ns)),
                            needed("frames", frames_into(stack_.frames))},
                           [this, &stacks] { stacks.push_back(std::exchange(stack_, {})); }));
}

JsonShape SavedCauses::history_into(LevelHistory& history) {
  return list_of(tuple_of({needed(count_into(slice_.at_ns, longest_watch_ns)),
                           needed(bytes_into(slice_.low)), needed(bytes_into(slice_.high))},
                          [this, &slices = history.slices] {
                            if (slice_.high < slice_.low)
                              throw WrongJsonValue{"has its highest reading below its lowest"};
                            if (!slices.empty() && slice_.at_ns < slices.back().at_ns)
                              throw WrongJsonValue{"is not in the order of time"};
                            append_within(slices, slice_, LevelHistory::max_slices);
                          }));
}

JsonShape SavedCauses::periods_into(std::optional<CpuPeriods>& periods) {
  return object_of({needed("periods", count_into(periods_.all)),
                    needed("throttled_periods", count_into(periods_.throttled))},
                   [this, &periods] { periods = periods_; });
}

JsonShape SavedCauses::memory_into(MemoryUse& memory) {
  return object_of({maybe("resident_bytes", bytes_into(memory.resident_bytes)),
                    maybe("cgroup_limit_bytes", bytes_into(memory.cgroup_limit_bytes)),
                    maybe("heap_after_gc", history_into(memory.heap_after_gc)),
                    maybe("resident", history_into(memory.resident))});
}

}  // namespace hookline
