/* What the commands of `fatmodel` share. Cross builds define CLI_MINIMAL, and do without
 * cpuinfo. */
#ifndef DISPATCH_CLI_CLI_H
#define DISPATCH_CLI_CLI_H

#include <getopt.h>
#include <stdbool.h>

#include "fatmodel.h"

enum { CLI_DONE = 0, CLI_FAILED = 1, CLI_USAGE = 2, CLI_NO_VARIANT = 3 };

struct command {
    const char *name;
    const char *summary;   /* one line, for the list of commands */
    const char *arguments; /* what follows "fatmodel NAME" in the usage line */
    const char *help;      /* what --help prints under the usage line; main handles --help */
    /* argv[0] is the command's name. Returns the exit status. main flushes standard output. */
    int (*run)(int argc, char **argv);
};

extern const struct command predict_command, run_command, select_command, host_command,
    inspect_command, verify_command, bench_command;

/* Each writes "fatmodel: MESSAGE" and a newline to standard error. */
void cli_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
void cli_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Adds the command's usage line. */
void cli_usage_error(const struct command *command, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Macros, so that the analyser sees the status in `return cli_fail(...)`. */
#define cli_fail(...) (cli_error(__VA_ARGS__), CLI_FAILED)
#define cli_usage(command, ...) (cli_usage_error(command, __VA_ARGS__), CLI_USAGE)

/* The options of every command that runs a model. Number your own long options from
 * CLI_FIRST_OPTION, or by a letter. */
enum {
    CLI_VARIANT = 256,
    CLI_DISABLE,
    CLI_STRICT,
    CLI_SHARED,
    CLI_SHA256,
    CLI_PUBLIC_KEY,
    CLI_FIRST_OPTION
};
// clang-format off
#define CLI_OPEN_OPTIONS \
    {"variant", required_argument, NULL, CLI_VARIANT}, \
    {"disable", required_argument, NULL, CLI_DISABLE}, \
    {"strict", no_argument, NULL, CLI_STRICT}, \
    {"sha256", required_argument, NULL, CLI_SHA256}, \
    {"public-key", required_argument, NULL, CLI_PUBLIC_KEY}, \
    {"shared", no_argument, NULL, CLI_SHARED}
#define CLI_OPEN_HELP \
    "  --variant NAME   run this variant, if the host can\n" \
    "  --disable A,B    hide these processor features\n" \
    "  --strict         fail rather than fall back from a damaged variant\n" \
    "  --sha256 HEX     refuse an archive with another SHA-256\n" \
    "  --public-key FILE\n" \
    "                   refuse it unless ARCHIVE.minisig is this minisign key's signature\n" \
    "  --shared         map the archive's own pages instead of a private copy\n"
// clang-format on

/* getopt_long that stores CLI_OPEN_OPTIONS in `options` (which may be NULL) and returns the rest;
 * `letters` is as "o:". Returns -1 at the end, with the operands from argv[optind], or '?' after
 * it has reported wrong usage: then return CLI_USAGE. */
int cli_next_option(const struct command *command, int argc, char **argv, const char *letters,
                    const struct option *names, fm_options *options);

/* Reports the loader's error and returns the exit status for it. */
int cli_report(const fm_error *error);
/* fm_open that reports errors and warns of a fallback. Returns an exit status. */
int cli_open(const char *path, const fm_options *options, fm_model **model);
/* fm_inspect that reports errors, and keeps the archive so that members can be checked. */
int cli_inspect(const char *path, fm_model **model);
/* cli_inspect for a command that goes on to run the archive, and so may have to check it. */
int cli_inspect_to_run(const char *path, const fm_options *options, fm_model **model);
/* The width of a table's column of variants' names, with the gap that follows it. */
int cli_variant_width(const fm_model *archive);
/* How far --tolerance has moved the raw scores at most; 0 if they are exact. */
double cli_error_bound(const fm_model *model);
/* At least `size` bytes, 64-byte aligned, for free(). NULL when memory runs out. */
void *cli_aligned(size_t size);

#endif
