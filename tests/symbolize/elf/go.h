/* Small binaries with a table of functions as each release of Go writes it. */
#pragma once

#include "tests/support/shell.h"

static const int go_releases[] = {16, 18, 20, 26};

/* Returns the path. */
static inline const char *build_go_table(int release, const char *flags)
{
    const char *path = test_printf("go-1.%d", release);
    shell_ok("gcc -nostdlib -s -Wl,-z,noexecstack -Wl,-z,max-page-size=16 -DRELEASE=%d %s %s -o %s",
             release, flags, project_path("tests/programs/names/go_table.S"), path);
    return path;
}
