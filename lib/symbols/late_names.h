// Names a recording from debug files that were not there when it was made.
#pragma once

#include "lib/model/dictionary.h"
#include "lib/symbols/file_opener.h"
#include "lib/symbols/module_source.h"

namespace hotline {

// Gives names and lines to the frames that lack them, in those modules that have a build ID and
// either a problem or no lines at all. Frames and modules change in place, so their tables cannot
// intern afterwards. A module for which there is no debug file costs a few failed opens.
//
// This runs in no sandbox, so a path that a recording names is read only if the file is root's or
// our own: any user could otherwise have root's report parse a file, just by running it.
void FillMissingNames(Dictionary& dictionary, const SymbolOptions& options,
                      const FileOpener& opener);

}  // namespace hotline
