#include "report/json.h"

#include <nlohmann/json.hpp>
#include <string_view>

#include "report/call_tree.h"

namespace hookline {
namespace {

using Json = nlohmann::ordered_json;

// ASCII only, so that the file is as safe on a terminal as the table is.
std::string dump(const Json& value) {
  return value.dump(-1, ' ', true, Json::error_handler_t::replace);
}

Json json_of(const Losses& lost) {
  return {{"ring_full", lost.ring_full},
          {"map_full", lost.map_full},
          {"unreadable_string", lost.unreadable_string},
          {"unpaired", lost.unpaired}};
}

Json json_of(const Row& row) {
  Json json{{"name", row.name}, {"labels", Json::object()}, {"count", row.count}};
  for (const auto& [name, value] : row.labels) json["labels"][name] = value;
  if (row.durations) json["seconds"] = row.durations->total_seconds();
  if (row.self_ns) json["self_seconds"] = in_seconds(*row.self_ns);
  if (row.durations && row.durations->samples() != 0) {
    json["p50_seconds"] = row.durations->percentile_seconds(50);
    json["p99_seconds"] = row.durations->percentile_seconds(99);
    json["max_seconds"] = row.durations->max_seconds();
  }
  if (const auto fraction = row.timed_fraction()) json["timed_fraction"] = *fraction;
  if (row.observed_fraction) json["observed_fraction"] = *row.observed_fraction;
  if (!row.sums.empty()) json["sums"] = row.sums;
  json["path"] = row.path();
  if (row.trapped.value_or(0) != 0) json["trapped"] = *row.trapped;
  return json;
}

// Lists are written an item to a line, so that 50,000 rows never stand in memory as one tree.
template <typename Item, typename Writer>
void append_list(std::string& text, std::string_view key, const std::vector<Item>& items,
                 size_t indent, Writer write) {
  text.append(",\"").append(key).append("\":[");
  for (const Item& item : items) {
    text.append(&item == items.data() ? "\n" : ",\n").append(indent, ' ');
    write(item);
  }
  text += ']';
}

void open_object(std::string& text, const Json& members) {
  text += dump(members);
  text.pop_back();
}

void append_process(std::string& text, const ProcessReport& process) {
  Json members{{"pid", process.pid},
               {"command", process.command},
               {"runtime", process.runtime},
               {"container_id", nullptr},
               {"duration_seconds", process.seconds}};
  if (process.container_id) members["container_id"] = *process.container_id;
  if (const auto fraction = process.gc_pause_fraction()) members["gc_pause_fraction"] = *fraction;
  if (process.lost != Losses{}) members["lost"] = json_of(process.lost);
  if (const auto cut = count_cut_calls(process.calls); cut != 0) members["truncated_calls"] = cut;
  open_object(text, members);
  append_list(text, "events", process.rows, 4,
              [&text](const Row& row) { text += dump(json_of(row)); });
  text += '}';
}

}  // namespace

std::string render_json(const Snapshot& snapshot) {
  std::string text;
  open_object(text, {{"version", report_version},
                     {"duration_seconds", snapshot.seconds},
                     {"backend", snapshot.backend},
                     {"lost", json_of(snapshot.lost())}});
  append_list(text, "processes", snapshot.processes, 2,
              [&text](const ProcessReport& process) { append_process(text, process); });
  append_list(text, "notices", snapshot.notices, 2, [&text](const Notice& notice) {
    text += dump({{"pid", notice.pid == 0 ? Json{} : Json(notice.pid)},
                  {"code", notice.code},
                  {"text", notice.text}});
  });
  return text + "}\n";
}

}  // namespace hookline
