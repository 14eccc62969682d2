#include "lib/collect/address_space.h"

#include <gtest/gtest.h>

namespace hotline {
namespace {

// Its code is at 0x1200 in the file and at 0x402200 when linked, as lld would lay it out.
std::shared_ptr<LoadedModule> NewModule(uint64_t inode) {
  auto module = std::make_shared<LoadedModule>();
  module->inode = inode;
  module->layout = {.segments = {{{0x1200}, 0x500, {0x402200}}}, .first_address = {0x400000}};
  return module;
}

MappedRange At(uint64_t origin, std::shared_ptr<LoadedModule> module, int64_t since_ns = 0) {
  return {{origin + 0x1000}, {origin + 0x2000}, {std::move(module), {origin}, false, since_ns}};
}

Code CodeIn(const MappedRange& range, uint64_t address) {
  return CodeAt(range, {address}).value_or(Code());
}

TEST(AddressSpace, CodeHasItsLinkAddressAndItsBounds) {
  const MappedRange range = At(0x70000, NewModule(1));
  const Code code = CodeIn(range, 0x71234);
  EXPECT_EQ(code.address.value, 0x402234);
  EXPECT_EQ(code.start.value, 0x71200);
  EXPECT_EQ(code.end.value, 0x71700);
  EXPECT_FALSE(CodeAt(range, {0x711ff}));
  EXPECT_FALSE(CodeAt(range, {0x71700}));
}

TEST(AddressSpace, ACopyOfCodeIsLaidOutAsInMemory) {
  const MappedRange range{{0x72000}, {0x73000}, {NewModule(1), {0x70000}, true}};
  EXPECT_EQ(CodeIn(range, 0x72234).address.value, 0x402234);
}

TEST(AddressSpace, ASampleThatWaitedSeesTheModuleOfItsTime) {
  const auto first = NewModule(1);
  const auto second = NewModule(2);
  AddressSpace space;
  space.Map(At(0x70000, first, 10), true);
  space.Map(At(0x70000, second, 20), true);
  EXPECT_EQ(space.Find({0x71234}, 5), nullptr);
  EXPECT_EQ(space.Find({0x71234}, 15)->value.module, first);
  EXPECT_EQ(space.Find({0x71234}, 25)->value.module, second);
}

TEST(AddressSpace, WhatProcNoLongerShowsIsLetGo) {
  const auto stays = NewModule(1);
  auto goes = NewModule(2);
  const std::weak_ptr<LoadedModule> held = goes;
  AddressSpace space;
  space.Map(At(0x10000, stays), false);
  space.Map(At(0x70000, std::move(goes)), false);
  space.KeepOnly({{.start = {0x11000}, .end = {0x12000}, .offset = {0x1000}},
                  {.start = {0x71000}, .end = {0x72000}, .offset = {0x1000}, .file = {.inode = 9}}},
                 20);
  EXPECT_EQ(space.Find({0x11234}, 25)->value.module, stays);
  EXPECT_NE(space.Find({0x71234}, 15), nullptr);
  EXPECT_EQ(space.Find({0x71234}, 25), nullptr);
  space.ForgetHistory();
  EXPECT_TRUE(held.expired());
}

TEST(AddressSpace, AChildAndItsParentPartWays) {
  const auto first = NewModule(1);
  AddressSpace parent;
  parent.Map(At(0x70000, first), false);
  const AddressSpace child = parent.Share();
  parent.Map(At(0x70000, NewModule(2)), false);
  EXPECT_EQ(child.Find({0x71234}, 1)->value.module, first);
  EXPECT_NE(parent.Find({0x71234}, 1)->value.module, first);
}

TEST(AddressSpace, GeneratedCodeWidensUpToModules) {
  AddressSpace space;
  space.Map(At(0x10000, NewModule(1)), false);
  space.Map(At(0x30000, nullptr), false);
  space.Map(At(0x50000, nullptr), false);
  space.Map(At(0x70000, NewModule(2)), false);
  Code code = CodeIn(*space.Find({0x31000}, 1), 0x31000);
  space.WidenToNeighbours(code);
  EXPECT_EQ(code.start.value, 0x12000);
  EXPECT_EQ(code.end.value, 0x71000);
}

}  // namespace
}  // namespace hotline
