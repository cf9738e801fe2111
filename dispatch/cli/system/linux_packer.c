#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "dispatch/cli/cli.h"
#include "dispatch/cli/packer.h"

#define PACKER "fatmodel-pack"

/* The packer lies beside this program's real file. /proc may be missing, so ask the kernel for
 * the path that it ran. */
static bool find_packer(char path[static PATH_MAX + sizeof PACKER])
{
    const char *self = (const char *)getauxval(AT_EXECFN); // NOLINT(performance-no-int-to-ptr)
    if (!self || !realpath(self, path))
        return false;
    memcpy(strrchr(path, '/') + 1, PACKER, sizeof PACKER);
    return true;
}

/* The packer takes the command's name as its first argument. */
int run_packer(int argc, char **argv)
{
    (void)argc;
    char path[PATH_MAX + sizeof PACKER] = PACKER;
    if (find_packer(path)) {
        argv[-1] = path;
        execv(path, argv - 1);
    }
    if (errno != ENOENT)
        return cli_fail("cannot run %s: %s", path, strerror(errno));
    return cli_fail("%s needs %s, which this runtime-only installation lacks; install the whole of "
                    "fatmodel (the full wheel, or `make deps all install`) on the build machine",
                    argv[0], path);
}
