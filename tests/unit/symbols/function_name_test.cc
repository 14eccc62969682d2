#include "lib/symbols/function_name.h"

#include <gtest/gtest.h>

#include <random>

#include "absl/strings/str_cat.h"

namespace hotline {
namespace {

TEST(FunctionName, KeepsScopesAndTemplateArgumentsOnly) {
  EXPECT_EQ(FunctionNameOf("_ZNKSt6vectorIiSaIiEE4sizeEv"),
            "std::vector<int, std::allocator<int> >::size");
  EXPECT_EQ(FunctionNameOf("_Z3maxIlET_S0_S0_"), "max<long>");
  EXPECT_EQ(FunctionNameOf("_ZN1a4nameB5cxx11Ev"), "a::name");
  EXPECT_EQ(FunctionNameOf("_ZZ4mainENKUliE_clEi"), "main::{lambda(int)#1}::operator()");
}

TEST(FunctionName, DemanglesBothRustSchemes) {
  EXPECT_EQ(FunctionNameOf("_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE.llvm.42"),
            "core::ptr::drop_in_place<u8>");
  EXPECT_EQ(FunctionNameOf("_RNvNtCs1234_7mycrate3foo3bar"), "mycrate::foo::bar");
}

TEST(FunctionName, PartsAndClonesAreTheirFunction) {
  for (const char* suffix : {".cold", ".cold.1", ".part.0", ".constprop.0.isra.0.cold",
                             ".lto_priv.12", ".llvm.8317", ".__uniq.99.llvm.3"}) {
    EXPECT_EQ(FunctionNameOf(absl::StrCat("work", suffix)), "work");
    EXPECT_EQ(FunctionNameOf(absl::StrCat("_ZN1a4workEv", suffix)), "a::work");
  }
}

TEST(FunctionName, OtherNamesStayAsTheyAre) {
  for (const char* name : {"", "i", "_Z", "_R", "_Zjunk", ".cold", "main.main", "runtime.init.0",
                           "a.part.b", "_Reserved"}) {
    EXPECT_EQ(FunctionNameOf(name), name);
  }
}

TEST(FunctionName, DemanglesLongSymbolsUpToItsLimit) {
  const auto nested = [](size_t depth) {
    return absl::StrCat("_Z1fI", std::string(depth, 'P'), "iEvv");
  };
  const std::string name(2000, 'a');
  EXPECT_EQ(FunctionNameOf(absl::StrCat("_Z", name.size(), name, "v")), name);
  EXPECT_FALSE(FunctionNameOf(nested(kMaxMangledSize - 16)).empty());
  EXPECT_EQ(FunctionNameOf(nested(kMaxMangledSize)), nested(kMaxMangledSize));
}

TEST(FunctionName, RefusesASymbolThatDoublesAtEveryStep) {
  std::string symbol = "_Z1fI1pIiiE";
  for (const char previous : absl::string_view("123456789ABCDEFGHIJKLMNOPQRSTUVWXY")) {
    const std::string reference = {'S', previous, '_'};
    absl::StrAppend(&symbol, "S0_I", reference, reference, "E");
  }
  symbol += "Evv";
  EXPECT_EQ(FunctionNameOf(symbol), symbol);
  EXPECT_EQ(FunctionNameOf("_Z1fI1pIiiES0_IS1_S1_EEvv"),
            "f<p<int, int>, p<p<int, int>, p<int, int> > >");
}

TEST(FunctionName, DamagedSymbolsAlwaysGetAName) {
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    std::string symbol =
        "_ZNSt8_Rb_treeIiSt4pairIKiSsESt10_Select1stIS2_ESt4lessIiESaIS2_EE4findERS1_";
    for (int i = 0; i < 3; ++i)
      symbol[2 + (random() % (symbol.size() - 2))] = '0' + (random() % 75);
    EXPECT_FALSE(FunctionNameOf(symbol).empty()) << symbol;
  }
}

}  // namespace
}  // namespace hotline
