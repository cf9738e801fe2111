/* The command line of `fatmodel pack` and `fatmodel export`. */
#ifndef PACK_COMMAND_REQUEST_H
#define PACK_COMMAND_REQUEST_H

#include "pack/program.h"
#include "pack/source.h"

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2 };

struct request {
    bool is_export, wants_help, lists_targets;
    struct source source; /* with its arena, error and notes already set */
    struct build_options build;
    const char *output;

    variant_set variants; /* 0 if not given */
    bool no_baseline;
    size_t n_checks;
    const char **checks;
    double rtol, atol; /* atol is negative if it was not given */
    const char *stamp; /* NULL if not given */
    struct metadata user_metadata;
    /* The options that shape the archive, as its metadata shows them. */
    size_t n_settings;
    struct setting {
        const char *name, *value; /* the value may be NULL */
    } *settings;

    const char *target, *cpu, *features, *name;
};

/* argv[0] is the command's name. An error is one of usage. */
bool parse_request(int argc, char **argv, struct request *request);
bool parse_count(const char *text, int64_t least, int64_t *count);
const char *usage_of(const struct request *request);
const char *help_of(const struct request *request);

/* Each returns an exit status, and leaves the whole message for any but EXIT_DONE. */
int run_pack(struct request *request);
int run_export(struct request *request);

#endif
