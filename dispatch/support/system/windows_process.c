/* Arguments, the environment and paths are UTF-8 already: see dispatch/cli/system/windows.rc. */
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

#include "dispatch/support/process.h"

/* Windows' shells leave patterns such as *.json to the program. This has mingw expand them. */
int _dowildcard = -1;

static UINT code_page_before;

/* The console outlives the program. */
static void restore_console(void)
{
    fflush(stdout);
    SetConsoleOutputCP(code_page_before);
}

bool prepare_process(void)
{
    FILE *const streams[] = {stdin, stdout, stderr};
    for (size_t i = 0; i < sizeof streams / sizeof *streams; i++)
        if (_fileno(streams[i]) >= 0)
            _setmode(_fileno(streams[i]), _O_BINARY);
    if ((code_page_before = GetConsoleOutputCP()) && SetConsoleOutputCP(CP_UTF8))
        atexit(restore_console);
    return true;
}
