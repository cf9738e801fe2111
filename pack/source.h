/* A model file and the user's options for reading it: what every reader is given. */
#ifndef PACK_SOURCE_H
#define PACK_SOURCE_H

#include <stdint.h>
#include <stdio.h>

#include "pack/base/arena.h"
#include "pack/base/bytes.h"
#include "pack/base/error.h"
#include "pack/base/metadata.h"

enum { ITERATIONS_ALL = 0, ITERATIONS_BEST = -1 };

struct dim_option {
    const char *name;
    int64_t least, most; /* equal for a fixed size */
};

struct source {
    const char *path;
    struct bytes bytes; /* followed by a NUL; lives as long as the arena */
    struct arena *arena;
    struct error *error;
    FILE *notes;               /* for remarks that are not errors; may be NULL */
    struct metadata *metadata; /* for what the file says of its origin; may be NULL */

    int64_t iterations; /* --iterations: a count of rounds, or one of the values above */
    bool needs_covers;  /* --contributions: read those of a forest, if its file has them */
    size_t n_dims;
    const struct dim_option *dims; /* --dim */
    FILE *print_ir;                /* --print-ir: the IR after each pass goes here; may be NULL */
    const char *signature_path;    /* --signature; may be NULL */
    const char *example_rows;      /* --example-rows: a CSV file's path; may be NULL */
    const char *example_types; /* for each of its columns, c if it was a category; may be NULL */
    /* For a forest in a pipeline, which cannot leave it to the rows to show which features are
     * categories: c for each that is known to be one. Otherwise NULL. */
    const char *feature_types;
    const char *object_path;    /* --object; may be NULL */
    struct json_object *object; /* its content, while a forest is read */
};

#endif
