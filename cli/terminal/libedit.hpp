#pragma once

// What is used of libedit, which is loaded for the first line that is typed.

#include <histedit.h>

#include "modrail/base/late_function.hpp"

namespace modrail::cli {

MODRAIL_LATE_FUNCTION(MODRAIL_LIBEDIT, el_deletestr);
MODRAIL_LATE_FUNCTION(MODRAIL_LIBEDIT, el_end);
MODRAIL_LATE_FUNCTION(MODRAIL_LIBEDIT, el_init_fd);
MODRAIL_LATE_FUNCTION(MODRAIL_LIBEDIT, el_source);
MODRAIL_LATE_FUNCTION(MODRAIL_LIBEDIT, el_wget);
MODRAIL_LATE_FUNCTION(MODRAIL_LIBEDIT, el_wgets);
MODRAIL_LATE_FUNCTION(MODRAIL_LIBEDIT, el_winsertstr);
MODRAIL_LATE_FUNCTION(MODRAIL_LIBEDIT, el_wline);
MODRAIL_LATE_FUNCTION(MODRAIL_LIBEDIT, el_wset);
MODRAIL_LATE_FUNCTION(MODRAIL_LIBEDIT, history_w);
MODRAIL_LATE_FUNCTION(MODRAIL_LIBEDIT, history_wend);
MODRAIL_LATE_FUNCTION(MODRAIL_LIBEDIT, history_winit);

}  // namespace modrail::cli
