#include "lib/views/report.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "lib/base/clock.h"
#include "lib/base/units.h"
#include "lib/query/groups.h"
#include "lib/views/summary.h"

namespace hotline {
namespace {

// What a row can say of its group, in the order that people read: from the wide to the narrow, and
// the longest text last.
enum class Fact : uint8_t {
  kTime,
  kCpu,
  kUnit,
  kPid,
  kTid,
  kComm,
  kThread,
  kData,
  kModule,
  kModules,
  kAddress,
  kFile,
  kLine,
  kFunction,
};

TableColumn ColumnOf(Fact fact) {
  using enum CellStyle;
  constexpr std::pair<const char*, CellStyle> kColumns[] = {
      {"time", kText},   {"cpu", kNumber},     {"unit", kText},      {"pid", kNumber},
      {"tid", kNumber},  {"comm", kText},      {"thread", kText},    {"data", kNumber},
      {"module", kPath}, {"modules", kNumber}, {"address", kNumber}, {"file", kPath},
      {"line", kNumber}, {"function", kSymbol}};
  const auto& [name, style] = kColumns[static_cast<size_t>(fact)];
  return {name, style};
}

struct KeyFacts {
  std::vector<Fact> own;
  std::vector<Fact> helpful;  // Taken from the costliest member, where a group's members differ.
};

KeyFacts FactsOf(Key key) {
  using enum Fact;
  const KeyFacts facts[] = {{{kFunction}, {kModule, kModules}},
                            {{kFile, kLine}, {kFunction, kModule}},
                            {{kFile}, {kModule}},
                            {{kModule}},
                            {{kAddress}, {kModule, kFunction, kFile, kLine}},
                            {{kPid}, {kComm}},
                            {{kComm}},
                            {{kTid}, {kPid, kComm, kThread}},
                            {{kCpu}},
                            {{kUnit}},
                            {{kTime}},
                            {{kData}}};
  return facts[static_cast<size_t>(key)];
}

std::string Hexadecimal(uint64_t number) { return absl::StrCat("0x", absl::Hex(number)); }

class ReportBuilder {
 public:
  ReportBuilder(const Profile& profile, const CodeIndex& code, const ReportOptions& options)
      : profile_(profile), code_(code), options_(options), whole_(WholeCost(profile).value) {}

  Table Build() {
    Table table = Summarize(profile_, code_);
    std::vector<Group> groups = GroupBy(options_.keys, profile_, code_);
    table.meta.emplace_back("groups", static_cast<int64_t>(groups.size()));
    if (Has(Key::kTime)) table.meta.emplace_back("time_step_ns", profile_.time_step_ns);
    AddNotes(groups, table);
    Order(groups);

    if (for_people()) {
      LayOutForPeople();
    } else {
      LayOutForPrograms();
    }
    for (const auto& [column, cell] : columns_) table.columns.push_back(column);
    for (const Group& group : groups) {
      std::vector<Cell>& row = table.rows.emplace_back();
      row.reserve(columns_.size());
      for (const auto& [column, cell] : columns_) row.push_back(cell(group));
    }
    return table;
  }

 private:
  using CellMaker = std::function<Cell(const Group&)>;

  bool for_people() const { return options_.audience == Audience::kPeople; }
  bool Has(Key key) const { return std::ranges::count(options_.keys, key) > 0; }

  void AddNotes(const std::vector<Group>& groups, Table& table) const {
    if (Has(Key::kTime)) {
      table.summary.push_back(
          absl::StrCat("Each time stands for the next ", FormatDuration(profile_.time_step_ns)));
    }
    if (Has(Key::kData) && !groups.empty() && std::ranges::none_of(groups, [&](const Group& group) {
          return DataAddress(profile_.dictionary, *group.row).has_value();
        })) {
      table.notes.push_back(absl::StrCat("The samples of ", profile_.stream.name,
                                         " were recorded with no data addresses."));
    }
    if (for_people() && options_.limit != 0 && groups.size() > options_.limit) {
      table.notes.insert(table.notes.begin(),
                         absl::StrCat("These are ", options_.limit, " of ",
                                      FormatCount(groups.size()), " rows; --limit 0 shows all."));
    }
  }

  // A limit keeps the costliest groups, also where they are then listed by time.
  void Order(std::vector<Group>& groups) const {
    const auto rank = [&](const Group& group) {
      const int64_t first = options_.order_by_total ? group.total.value : group.self.value;
      // ~ reverses the order, and cannot overflow.
      return std::tuple(~first, ~group.total.value, ~group.self.value,
                        code_.names()[group.site->function], group.site, group.row);
    };
    std::ranges::sort(groups, {}, rank);
    if (options_.limit != 0 && groups.size() > options_.limit) groups.resize(options_.limit);
    if (Has(Key::kTime)) {
      std::ranges::sort(groups, {}, [&](const Group& group) {
        return std::pair(group.row->time_ns, rank(group));
      });
    }
  }

  void Add(TableColumn column, CellMaker cell) {
    const auto same_name = [&](const auto& added) { return added.first.name == column.name; };
    if (std::ranges::none_of(columns_, same_name)) {
      columns_.emplace_back(std::move(column), std::move(cell));
    }
  }
  void AddFact(Fact fact) {
    Add(ColumnOf(fact), [this, fact](const Group& group) { return CellOf(fact, group); });
  }
  void AddCost(const char* name, CellStyle style, Cost Group::* cost, int64_t Cost::* part) {
    Add({name, style}, [=](const Group& group) { return group.*cost.*part; });
  }
  void AddShare(const char* name, Cost Group::* cost) {
    Add({name, CellStyle::kPercent}, [this, cost](const Group& group) {
      return std::round(1000 * Percent((group.*cost).value, whole_)) / 1000;
    });
  }

  void LayOutForPrograms() {
    for (const Key key : options_.keys) {
      for (const Fact fact : FactsOf(key).own) AddFact(fact);
    }
    AddCost("samples", CellStyle::kCount, &Group::self, &Cost::samples);
    AddCost("self", StyleOf(profile_.stream), &Group::self, &Cost::value);
    AddCost("total", StyleOf(profile_.stream), &Group::total, &Cost::value);
    AddCost("total_samples", CellStyle::kCount, &Group::total, &Cost::samples);
    AddShare("self_percent", &Group::self);
    AddShare("total_percent", &Group::total);
    for (const Key key : options_.keys) {
      for (const Fact fact : FactsOf(key).helpful) AddFact(fact);
    }
  }

  void LayOutForPeople() {
    AddShare("self%", &Group::self);
    if (code_.is_filtered() || std::ranges::any_of(options_.keys, IsCodeKey)) {
      AddShare("total%", &Group::total);
    }
    AddCost("self", StyleOf(profile_.stream), &Group::self, &Cost::value);
    columns_.back().first.optional = true;
    AddCost("samples", CellStyle::kCount, &Group::self, &Cost::samples);
    std::vector<Fact> facts;
    for (const Key key : options_.keys) {
      const auto [own, helpful] = FactsOf(key);
      facts.insert(facts.end(), own.begin(), own.end());
      facts.insert(facts.end(), helpful.begin(), helpful.end());
    }
    // For people, a line includes its file, and a module says whether there are more.
    if (std::ranges::count(facts, Fact::kLine) > 0) std::erase(facts, Fact::kFile);
    std::erase(facts, Fact::kModules);
    std::ranges::sort(facts);
    for (const Fact fact : facts) {
      TableColumn column = ColumnOf(fact);
      if (fact == Fact::kLine) column.style = CellStyle::kPath;
      // Beside a line and a function, a module says least.
      column.optional = fact == Fact::kModule && Has(Key::kLine) && !Has(Key::kModule);
      Add(column, [this, fact](const Group& group) { return CellForPeople(fact, group); });
    }
  }

  Cell CellForPeople(Fact fact, const Group& group) const {
    const SourceLine& line = profile_.dictionary.lines[group.site->line];
    if (fact == Fact::kLine) {
      if (line.file == 0) return {};
      return absl::StrCat(profile_.dictionary.strings[line.file], ":", line.line);
    }
    if (fact == Fact::kModule && group.modules > 1) {
      return absl::StrCat(code_.names()[group.site->module], " +", group.modules - 1, " more");
    }
    if (fact == Fact::kTime) {
      const int64_t step = profile_.time_step_ns;
      const char* seconds = step % kMillisecond == 0 ? "%H:%M:%E3S" : "%H:%M:%E6S";
      return absl::FormatTime(
          absl::StrCat(step >= 10 * kMinute ? "%F " : "", step % kSecond == 0 ? "%T" : seconds),
          absl::FromUnixNanos(group.row->time_ns), absl::LocalTimeZone());
    }
    return CellOf(fact, group);
  }

  Cell CellOf(Fact fact, const Group& group) const {
    const Dictionary& dictionary = profile_.dictionary;
    const Thread& thread = dictionary.threads[group.row->thread];
    const Process& process = dictionary.processes[thread.process];
    const Frame& frame = dictionary.frames[group.site->frame];
    const Site& site = *group.site;
    const auto text = [&](StringId id) { return std::string(dictionary.strings[id]); };
    switch (fact) {
      case Fact::kTime:
        return group.row->time_ns;
      case Fact::kCpu:
        return int64_t{group.row->cpu};
      case Fact::kUnit:
        return text(process.unit);
      case Fact::kPid:
        return int64_t{process.pid};
      case Fact::kTid:
        return int64_t{thread.tid};
      case Fact::kComm:
        return text(process.comm);
      case Fact::kThread:
        return text(thread.name);
      case Fact::kData: {
        const std::optional<uint64_t> address = DataAddress(dictionary, *group.row);
        return address ? Hexadecimal(*address) : "";
      }
      case Fact::kModule:
        return std::string(code_.names()[site.module]);
      case Fact::kModules:
        return static_cast<int64_t>(group.modules);
      case Fact::kAddress:
        return Hexadecimal(frame.address.value);
      case Fact::kFile:
        return text(dictionary.lines[site.line].file);
      case Fact::kLine:
        return int64_t{dictionary.lines[site.line].line};
      case Fact::kFunction:
        return std::string(code_.names()[site.function]);
    }
    return {};
  }

  const Profile& profile_;
  const CodeIndex& code_;
  const ReportOptions& options_;
  const int64_t whole_;
  std::vector<std::pair<TableColumn, CellMaker>> columns_;
};

}  // namespace

Table Report(const Profile& profile, const CodeIndex& code, const ReportOptions& options) {
  return ReportBuilder(profile, code, options).Build();
}

}  // namespace hotline
