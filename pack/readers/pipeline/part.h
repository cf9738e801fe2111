/* One fitted object of scikit-learn's, as the Python package wrote it down. */
#ifndef PACK_READERS_PIPELINE_PART_H
#define PACK_READERS_PIPELINE_PART_H

#include "pack/readers/common/known.h"
#include "pack/readers/common/members.h"
#include "pack/readers/pipeline/formulas.h"
#include "pack/source.h"

struct reader {
    struct maker maker;
    const struct source *source;
    struct bytes attachments; /* the saved forests */
    int release;
    struct block *rows;
    struct raw_column *raw; /* for each of the rows' outputs */
    struct terms limited;   /* those that have a domain */
    size_t n_forests;
    json_object *kept; /* what is released at the end */
    bool *hashed;      /* for each raw column, whether a forest takes its labels' hashes */
    bool must_reread, needs_dense_rows;
};

struct part {
    struct reader *reader;
    struct maker *m;
    json_object *json;
    const char *path; /* its place, as the names that lead to it: "prepare > numbers" */
};

/* NULL for None, and for an attribute that the object lacks. */
json_object *attribute(struct part p, const char *name);
/* Refuses the object as not fitted if it lacks this one. */
json_object *fitted(struct part p, const char *name);
const char *text_attribute(struct part p, const char *name);           /* "" unless it is text */
bool attribute_is(struct part p, const char *name, const char *texts); /* one of those */
bool flag(struct part p, const char *name);
double number(struct part p, const char *name);
const double *numbers(struct part p, const char *name, size_t count);
bool is_of_class(struct part p, const char *classes);

json_object *entry(json_object *list, size_t index); /* NULL past the end */
double number_in(struct maker *m, json_object *json);
const double *numbers_in(struct maker *m, json_object *list, size_t count);
size_t position_in(struct maker *m, json_object *json, size_t limit);

struct part part_within(struct part p, const char *name, json_object *json);
struct part part_at(struct part p, const char *attribute_name);

/* Makes it the place of messages. Returns the place before, to be put back. */
const char *enter_part(struct part p);
/* Refuses other parameters than these, and a subclass with methods of its own. */
void check_part(struct part p, const char *parameters);

#endif
