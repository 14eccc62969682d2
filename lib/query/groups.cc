#include "lib/query/groups.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace hotline {
namespace {

// Gives equal values equal numbers, from 0.
class Numbering {
 public:
  uint32_t Of(KeyValues values) {
    return numbers_.try_emplace(std::move(values), numbers_.size()).first->second;
  }
  size_t size() const { return numbers_.size(); }

 private:
  absl::flat_hash_map<KeyValues, uint32_t> numbers_;
};

// Lays the stacks of some rows out as a tree, and walks it once. A group's total is the cost below
// the nodes where it is not already further out on the stack.
class TreeWalker {
 public:
  TreeWalker(absl::Span<const Key> keys, const Dictionary& dictionary, const CodeIndex& code)
      : dictionary_(dictionary),
        code_(code),
        nodes_(dictionary.stacks.size()),
        sites_(code.sites().size()) {
    Numbering groups;
    for (const Site& site : code.sites()) {
      StateOf(site).group = groups.Of(ValuesOf(keys, dictionary, site));
    }
    groups_.resize(groups.size());
  }

  void Add(StackId stack, Cost cost) {
    const FrameId frame = dictionary_.stacks[stack].frame;
    if (const Site& innermost = code_.SitesOf(frame).front(); innermost.passes) {
      groups_[StateOf(innermost).group].self += cost;
    }
    if (!HasFrames(stack)) {
      Enter(frame);
      Leave(frame, cost);
      return;
    }
    nodes_[stack].cost += cost;
    for (; HasFrames(stack) && !nodes_[stack].linked; stack = CallerOf(stack)) {
      nodes_[stack].linked = true;
      nodes_[stack].next_sibling = std::exchange(nodes_[CallerOf(stack)].first_child, stack);
    }
  }

  // Appends the groups of what was added, and starts afresh.
  void Finish(const Row& row, std::vector<Group>& groups) {
    Walk();
    const auto order = [&](const Site* site) {
      return std::tuple(StateOf(*site).group, site->module, site);
    };
    std::ranges::sort(seen_sites_, {}, order);
    const Site* previous = nullptr;
    int64_t best = 0;
    for (const Site* site : std::exchange(seen_sites_, {})) {
      SiteState& state = StateOf(*site);
      const bool new_group = previous == nullptr || StateOf(*previous).group != state.group;
      if (new_group) {
        const GroupState costs = std::exchange(groups_[state.group], {});
        groups.push_back({.row = &row, .self = costs.self, .total = costs.total});
      }
      if (new_group || previous->module != site->module) ++groups.back().modules;
      if (new_group || state.cost.value > best) {
        groups.back().site = site;
        best = state.cost.value;
      }
      state = {.group = state.group};
      previous = site;
    }
  }

 private:
  struct Node {
    Cost cost;
    StackId first_child = kEmptyStack;
    StackId next_sibling = kEmptyStack;
    bool linked = false;
  };
  struct SiteState {
    uint32_t group = 0;
    bool seen = false;
    Cost cost;
  };
  struct GroupState {
    Cost self;
    Cost total;
    size_t depth = 0;  // How often it is on the path that the walk is at.
  };

  SiteState& StateOf(const Site& site) { return sites_[&site - code_.sites().data()]; }
  // Cut stacks and whole ones hang from the same root.
  StackId CallerOf(StackId stack) const {
    const StackId caller = dictionary_.stacks[stack].caller;
    return HasFrames(caller) ? caller : kEmptyStack;
  }

  // Takes the tree apart as it goes.
  void Walk() {
    for (StackId stack = kEmptyStack;;) {
      Node& node = nodes_[stack];
      if (const StackId child = node.first_child; child != kEmptyStack) {
        node.first_child = nodes_[child].next_sibling;
        Enter(dictionary_.stacks[child].frame);
        stack = child;
        continue;
      }
      const Cost cost = std::exchange(node, {}).cost;
      if (stack == kEmptyStack) return;
      Leave(dictionary_.stacks[stack].frame, cost);
      stack = CallerOf(stack);
      nodes_[stack].cost += cost;
    }
  }

  void Enter(FrameId frame) {
    for (const Site& site : code_.SitesOf(frame)) {
      if (site.passes) ++groups_[StateOf(site).group].depth;
    }
  }

  void Leave(FrameId frame, Cost cost) {
    for (const Site& site : code_.SitesOf(frame)) {
      if (!site.passes) continue;
      SiteState& state = StateOf(site);
      if (!std::exchange(state.seen, true)) seen_sites_.push_back(&site);
      state.cost += cost;
      if (GroupState& group = groups_[state.group]; --group.depth == 0) group.total += cost;
    }
  }

  const Dictionary& dictionary_;
  const CodeIndex& code_;
  std::vector<Node> nodes_;  // By stack.
  std::vector<SiteState> sites_;
  std::vector<GroupState> groups_;
  std::vector<const Site*> seen_sites_;
};

}  // namespace

std::vector<Group> GroupBy(absl::Span<const Key> keys, const Profile& profile,
                           const CodeIndex& code) {
  const std::vector<Row>& rows = profile.batch.rows;
  Numbering numbering;
  std::vector<std::vector<size_t>> classes;
  for (size_t i = 0; i < rows.size(); ++i) {
    const uint32_t number = numbering.Of(ValuesOf(keys, profile.dictionary, rows[i]));
    classes.resize(numbering.size());
    classes[number].push_back(i);
  }
  const bool code_matters = code.is_filtered() || std::ranges::any_of(keys, IsCodeKey);
  TreeWalker walker(keys, profile.dictionary, code);
  std::vector<Group> groups;
  for (const std::vector<size_t>& members : classes) {
    for (const size_t i : members) {
      walker.Add(code_matters ? rows[i].stack : kEmptyStack, profile.CostOf(i));
    }
    const size_t costliest =
        std::ranges::max(members, {}, [&](size_t i) { return profile.CostOf(i).value; });
    walker.Finish(rows[costliest], groups);
  }
  return groups;
}

}  // namespace hotline
