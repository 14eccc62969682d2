// x86-64 code without call frame information that is known by its place or by its bytes, and that
// following the stack pointer would get wrong or could not finish. Gaps rise, and do not overlap.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "lib/unwind/section.h"
#include "lib/unwind/table.h"

namespace hotline {

// The entry code that `code` starts with, up to its first jump or trap. Empty if it returns, since
// it then is an ordinary function at which a library's meaningless entry address happens to point.
UnwindTable EntryCodeRules(const Section& code);

// The address that the entry code of glibc's programs passes on as main.
std::optional<uint64_t> FindMain(const Section& entry_code);

// What follows the clone system call in glibc and musl, and their returns from signal handlers.
// `code` holds the gaps and what is around them.
UnwindTable SystemCallRules(std::span<const Section> gaps, std::span<const Section> code);

// The code that glibc's makecontext puts under a coroutine. Its own entry describes no root.
UnwindTable CoroutineRules(std::span<const Section> code);

// Whether the gap is large, and sets up a frame pointer so often that all of it may be presumed to.
bool KeepsFramePointers(const Section& gap);

// For such gaps: the frame pointer, except in the prologues and epilogues that can be seen.
UnwindTable FramePointerRules(std::span<const Section> gaps);

}  // namespace hotline
