/* The commands `pack` and `export` belong to another program. */
#ifndef DISPATCH_CLI_PACKER_H
#define DISPATCH_CLI_PACKER_H

/* As a command's `run`, but it returns only after a failure. argv[-1] must exist. */
int run_packer(int argc, char **argv);

#endif
