#include "lib/formats/folded.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

namespace hotline {
namespace {

constexpr size_t kBufferBytes = 256 * kKiB;

// Stacks as a tree of names. The text can be a thousand times larger, so it is never all in memory.
class NameTree {
 public:
  NameTree(const Profile& profile, const CodeIndex& code) : code_(code) {
    const Dictionary& dictionary = profile.dictionary;
    std::vector<StringId> site_names;
    site_names.reserve(code.sites().size());
    for (const Site& site : code.sites()) site_names.push_back(NameOf(dictionary, site));

    std::vector<uint32_t> node_of_stack(dictionary.stacks.size());
    node_of_stack[kCutStack] = nodes_.Intern({0, names_.Intern("[truncated]")});
    for (StackId id = kCutStack + 1; id < dictionary.stacks.size(); ++id) {
      const Stack& stack = dictionary.stacks[id];
      const absl::Span<const Site> sites = code.SitesOf(stack.frame);
      uint32_t node = node_of_stack[stack.caller];
      for (auto site = sites.rbegin(); site != sites.rend(); ++site) {
        node = nodes_.Intern({node, site_names[&*site - code.sites().data()]});
      }
      node_of_stack[id] = node;
    }
    node_of_stack[kEmptyStack] = nodes_.Intern({0, site_names[0]});

    costs_.resize(nodes_.size());
    for (size_t i = 0; i < profile.batch.rows.size(); ++i) {
      const StackId stack = profile.batch.rows[i].stack;
      if (code.Passes(stack)) costs_[node_of_stack[stack]] += profile.CostOf(i);
    }
  }

  absl::Status Write(int fd) const {
    const std::vector<Links> links = LinkInOrder();
    std::string text;
    std::string path;  // Each name is followed by ';'.
    for (uint32_t node = links[0].first_child; node != 0;) {
      absl::StrAppend(&path, names_[nodes_[node].name], ";");
      if (costs_[node].samples != 0) {
        text.append(path, 0, path.size() - 1);
        absl::StrAppend(&text, " ", costs_[node].samples, "\n");
      }
      if (text.size() >= kBufferBytes) {
        RETURN_IF_ERROR(WriteAll(fd, text));
        text.clear();
      }
      uint32_t next = links[node].first_child;
      for (; next == 0 && node != 0; node = nodes_[node].caller) {
        path.resize(path.size() - names_[nodes_[node].name].size() - 1);
        next = links[node].next_sibling;
      }
      node = next;
    }
    return WriteAll(fd, text);
  }

 private:
  struct Node {
    uint32_t caller = 0;
    StringId name = 0;
    HOTLINE_VALUE_TYPE(Node, caller, name)
  };
  struct Links {
    uint32_t first_child = 0;
    uint32_t next_sibling = 0;
  };

  StringId NameOf(const Dictionary& dictionary, const Site& site) {
    std::string name = Printable(code_.names()[site.function]);
    std::ranges::replace(name, ';', ':');
    const Module& module = dictionary.modules[dictionary.frames[site.frame].module];
    return names_.Intern(module.kind == ModuleKind::kKernel ? name + "_[k]" : name);
  }

  std::vector<Links> LinkInOrder() const {
    std::vector<uint32_t> order(nodes_.size() - 1);
    std::iota(order.begin(), order.end(), 1);
    std::ranges::sort(order, std::greater(), [&](uint32_t node) {
      return std::pair(nodes_[node].caller, names_[nodes_[node].name]);
    });
    std::vector<Links> links(nodes_.size());
    for (const uint32_t node : order) {
      links[node].next_sibling = std::exchange(links[nodes_[node].caller].first_child, node);
    }
    return links;
  }

  const CodeIndex& code_;
  StringTable names_;
  InternTable<Node> nodes_;
  std::vector<Cost> costs_;  // By node.
};

}  // namespace

absl::Status WriteFolded(const Profile& profile, const CodeIndex& code, int fd) {
  return NameTree(profile, code).Write(fd);
}

}  // namespace hotline
