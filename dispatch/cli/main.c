#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "dispatch/cli/cli.h"
#include "dispatch/cli/packer.h"
#include "dispatch/support/process.h"

static const struct command pack_command = {
    .name = "pack", .summary = "compile a model into an archive of variants", .run = run_packer};
static const struct command export_command = {
    .name = "export",
    .summary = "compile a model into an object file and a header",
    .run = run_packer};

static const struct command *const commands[] = {
    &pack_command,    &predict_command, &run_command,   &select_command, &host_command,
    &inspect_command, &verify_command,  &bench_command, &export_command,
};
enum { N_COMMANDS = sizeof commands / sizeof commands[0] };

static void list_commands(FILE *out)
{
    fputs("usage: fatmodel COMMAND [ARGUMENT]...\n\n"
          "Compiles a model for several processors into one archive, and runs the best variant\n"
          "that the host allows.\n\n",
          out);
    for (size_t i = 0; i < N_COMMANDS; i++)
        fprintf(out, "  %-9s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`fatmodel COMMAND --help` describes a command, and --version prints the version.\n"
          "FATMODEL_VARIANT=NAME forces a variant; FATMODEL_DISABLE=A,B hides processor features.\n"
          "Exit status: 0 done, 1 failed, 2 wrong usage, 3 no variant fits.\n",
          out);
}

static bool is_help(const char *argument)
{
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static int run(const struct command *command, int argc, char **argv)
{
    for (int i = 1; command->help && i < argc && strcmp(argv[i], "--") != 0; i++) {
        if (is_help(argv[i])) {
            printf("usage: fatmodel %s %s\n\n%s", command->name, command->arguments, command->help);
            return CLI_DONE;
        }
    }
    return command->run(argc, argv);
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        list_commands(stderr);
        return CLI_USAGE;
    }
    if (argc == 3 && (is_help(argv[1]) || strcmp(argv[1], "help") == 0)) {
        argv[1] = argv[2];
        argv[2] = "--help";
    }
    if (is_help(argv[1]) || strcmp(argv[1], "help") == 0) {
        list_commands(stdout);
        return CLI_DONE;
    }
    if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "version") == 0) {
        printf("fatmodel %s\n", fm_version());
        return CLI_DONE;
    }
    for (size_t i = 0; i < N_COMMANDS; i++)
        if (strcmp(argv[1], commands[i]->name) == 0)
            return run(commands[i], argc - 1, argv + 1);
    cli_error("unknown command '%s'; `fatmodel --help` lists them", argv[1]);
    return CLI_USAGE;
}

int main(int argc, char **argv)
{
    if (!prepare_process())
        return cli_fail("a standard descriptor is closed, and cannot be reserved: %s",
                        strerror(errno));
    int status = dispatch(argc, argv);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == CLI_DONE)
        return cli_fail("cannot write to standard output: %s", strerror(errno));
    return status;
}
