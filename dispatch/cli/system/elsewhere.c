/* What only Linux offers, as other systems answer it. */
#include "dispatch/cli/cli.h"
#include "dispatch/cli/packer.h"
#include "dispatch/cli/perf_map.h"

int run_packer(int argc, char **argv)
{
    (void)argc;
    return cli_fail("%s runs on Linux only: use a Linux machine, a container or WSL, and copy the "
                    "result here",
                    argv[0]);
}

bool write_perf_map(const fm_model *model)
{
    (void)model;
    cli_error("--perf-map is for perf, which only Linux has");
    return false;
}
