#include "lib/symbols/die_names.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "lib/symbols/function_name.h"

namespace hotline {
namespace {

// One pass over a DIE's attributes is faster than asking for each.
struct NamingAttributes {
  explicit NamingAttributes(Dwarf_Die& die) { dwarf_getattrs(&die, Collect, this, 0); }

  static int Collect(Dwarf_Attribute* attribute, void* opaque) {
    auto& self = *static_cast<NamingAttributes*>(opaque);
    switch (attribute->code) {
      case DW_AT_name:
        self.name = *attribute;
        break;
      case DW_AT_linkage_name:
      case DW_AT_MIPS_linkage_name:
        self.symbol = *attribute;
        break;
      case DW_AT_abstract_origin:
      case DW_AT_specification:
        self.origin = *attribute;
        break;
    }
    return DWARF_CB_OK;
  }

  std::optional<Dwarf_Attribute> name;
  std::optional<Dwarf_Attribute> symbol;
  std::optional<Dwarf_Attribute> origin;
};

absl::string_view TextIn(std::optional<Dwarf_Attribute>& attribute) {
  return absl::NullSafeStringView(attribute ? dwarf_formstring(&*attribute) : nullptr);
}

bool HasScopes(int language) {
  constexpr int kCxx17 = 0x2a;
  constexpr int kCxx20 = 0x2b;
  return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
         language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
         language == kCxx17 || language == kCxx20 || language == DW_LANG_Rust;
}

bool IsClass(int tag) {
  return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

// For a scope without a name, around `member`.
absl::string_view PlaceholderFor(int tag, Dwarf_Die& member) {
  if (tag == DW_TAG_namespace) return "(anonymous namespace)";
  const absl::string_view name = TextOf(member, DW_AT_name);
  const bool is_closure = absl::StartsWith(name, "operator()") || absl::EndsWith(name, "<lambda>");
  return is_closure ? "{lambda}" : "{unnamed type}";
}

}  // namespace

FunctionFacts DescribeFunction(Dwarf_Die die) {
  FunctionFacts facts;
  for (int hop = 0; hop < kMaxDieHops; ++hop) {
    facts.declaration = die;
    NamingAttributes attributes(die);
    if (const absl::string_view symbol = TextIn(attributes.symbol); IsMangled(symbol)) {
      facts.symbol = symbol;
      break;
    }
    if (facts.name.empty()) facts.name = TextIn(attributes.name);
    const std::optional<Dwarf_Die> origin =
        Follow(attributes.origin ? &*attributes.origin : nullptr);
    if (!origin) break;
    die = *origin;
  }
  return facts;
}

StringId DieNames::NameOf(Dwarf_Die& die, int language, FindCopy find_copy) {
  const Dwarf_Die origin = Follow(die, DW_AT_abstract_origin).value_or(die);
  const auto [by_die, new_die] = known_.try_emplace(KeyOf(origin));
  if (!new_die) return by_die->second;

  FunctionFacts facts = DescribeFunction(origin);
  if (facts.symbol.empty()) {
    if (language == DW_LANG_Go) return by_die->second = names_.Intern(facts.name);
    return by_die->second = names_.Intern(HasScopes(language) && !facts.name.empty()
                                              ? NameWithoutSymbol(facts, find_copy)
                                              : FunctionNameOf(symbols_.PublicAlias(facts.name)));
  }
  const auto [by_symbol, new_symbol] = known_.try_emplace(facts.symbol.data());
  if (new_symbol) by_symbol->second = names_.Intern(FunctionNameOf(facts.symbol));
  const StringId name = by_symbol->second;
  return known_[KeyOf(origin)] = name;
}

// GCC gives no mangled name to a function that other units cannot call, and spells template
// arguments otherwise than the demangler. So the symbol of a copy is better, where there is one.
std::string DieNames::NameWithoutSymbol(FunctionFacts& facts, FindCopy find_copy) {
  bool local = false;
  int hops_left = kMaxDieHops;
  const std::string scopes = ScopesOf(facts.declaration, local, hops_left);
  if (const std::optional<LinkAddress> copy = find_copy(KeyOf(facts.declaration), local)) {
    // Identical functions may have been folded into one that has another's name.
    std::string name = FunctionNameOf(symbols_.Covering(*copy));
    if (!name.empty() && absl::StrContains(name, facts.name.substr(0, facts.name.find('<')))) {
      return name;
    }
  }
  return scopes + FunctionNameOf(facts.name);
}

std::string DieNames::ScopesOf(Dwarf_Die die, bool& local, int& hops_left) {
  std::string scopes;
  std::vector<Dwarf_Die> ancestors = AncestorsOf(die);
  for (; !ancestors.empty() && hops_left-- > 0; ancestors.pop_back()) {
    Dwarf_Die& scope = ancestors.back();
    const int tag = dwarf_tag(&scope);
    if (tag == DW_TAG_subprogram) {
      local = true;
      const FunctionFacts facts = DescribeFunction(scope);
      const std::string function =
          facts.symbol.empty()
              ? absl::StrCat(ScopesOf(facts.declaration, local, hops_left), facts.name)
              : FunctionNameOf(facts.symbol);
      return absl::StrCat(function, "::", scopes);
    }
    if (tag != DW_TAG_namespace && !IsClass(tag)) continue;
    // A class may be defined outside the scope that declares it.
    std::optional<Dwarf_Die> declaration = Follow(scope, DW_AT_specification);
    absl::string_view name = TextOf(declaration ? *declaration : scope, DW_AT_name);
    if (name.empty()) name = PlaceholderFor(tag, die);
    scopes = absl::StrCat(name, "::", scopes);
    if (declaration) return ScopesOf(*declaration, local, hops_left) + scopes;
  }
  return scopes;
}

std::vector<Dwarf_Die> DieNames::AncestorsOf(Dwarf_Die& die) {
  std::vector<Dwarf_Die> ancestors;
  Dwarf_Die parent;
  if (dwarf_diecu(&die, &parent, nullptr, nullptr) == nullptr) return ancestors;
  while (ancestors.size() < kMaxDieHops) {
    const auto [entry, is_new] = children_.try_emplace(KeyOf(parent));
    std::vector<DieKey>& children = entry->second;
    if (Dwarf_Die child; is_new && dwarf_child(&parent, &child) == 0) {
      do {
        children.push_back(KeyOf(child));
      } while (dwarf_siblingof(&child, &child) == 0);
    }
    const auto next = std::ranges::upper_bound(children, KeyOf(die));
    if (next == children.begin() || *std::prev(next) == KeyOf(die)) break;
    parent = ancestors.emplace_back(DieAt(*std::prev(next), die));
  }
  return ancestors;
}

}  // namespace hotline
