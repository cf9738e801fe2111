#include "dispatch/support/process.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#ifndef O_PATH
#define O_PATH O_RDONLY /* on macOS, where reading a folder fails too */
#endif

bool prepare_process(void)
{
    signal(SIGXFSZ, SIG_IGN);
    /* open takes the lowest free number. Unlike /dev/null, the root folder is always there, and can
     * be neither read nor written, even when it is opened again as /dev/stdin or /dev/stdout. */
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0 && open("/", O_PATH) < 0)
            return false;
    return true;
}
