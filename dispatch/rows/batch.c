/* Rows from an Arrow record batch. */
#include <stdlib.h>

#include "dispatch/rows/columns.h"

/* For each feature, but for the headings. */
struct batch_plan {
    fm_string *headings;
    size_t *columns;
    enum holds *holds;
    struct rule *rules;
};

static fm_status check_batch(const struct ArrowSchema *schema, const struct ArrowArray *batch,
                             size_t first, size_t count, fm_error *error)
{
    if (!schema || !batch || !schema->format || strcmp(schema->format, "+s") != 0 ||
        schema->n_children < 0 || schema->n_children != batch->n_children)
        return fm_fail(error, FM_ERR_ARGUMENT,
                       "the rows must be a struct array, with a child for each of the schema's");
    if (batch->length < 0 || first > (size_t)batch->length || count > (size_t)batch->length - first)
        return fm_fail(error, FM_ERR_ARGUMENT, "the batch has only %lld rows",
                       (long long)batch->length);
    if (batch->null_count != 0 && batch->buffers[0])
        return fm_fail(error, FM_ERR_ARGUMENT, "whole rows cannot be null; their values can");
    for (int64_t i = 0; i < batch->n_children; i++)
        if (batch->children[i]->length < batch->offset + batch->length ||
            !schema->children[i]->dictionary != !batch->children[i]->dictionary)
            return fm_fail(error, FM_ERR_ARGUMENT, "column %lld does not fit its batch or schema",
                           (long long)i);
    return FM_OK;
}

static fm_status plan_batch(const fm_encoder *encoder, const struct ArrowSchema *schema,
                            struct batch_plan *plan, fm_error *error)
{
    size_t n_headings = (size_t)schema->n_children;
    plan->headings = calloc(n_headings + 1, sizeof *plan->headings);
    plan->columns = calloc(encoder->n_features, sizeof *plan->columns);
    plan->holds = calloc(encoder->n_features, sizeof *plan->holds);
    plan->rules = calloc(encoder->n_features, sizeof *plan->rules);
    if (!plan->headings || !plan->columns || !plan->holds || !plan->rules)
        return fm_fail_memory(error);
    for (size_t i = 0; i < n_headings; i++)
        plan->headings[i] = fmr_string(schema->children[i]->name);
    fm_status status = fm_match_columns(encoder, plan->headings, n_headings, plan->columns, error);
    for (size_t feature = 0; status == FM_OK && feature < encoder->n_features; feature++)
        status = fmr_arrow_holds(encoder, feature, schema->children[plan->columns[feature]],
                                 &plan->holds[feature], error);
    return status == FM_OK ? fmr_table_rules(encoder, plan->holds, plan->rules, error) : status;
}

/* Plain numbers were copied unseen. */
static fm_status check_column(const struct column_sink *sink, fm_dtype dtype, const double *first,
                              size_t count)
{
    fm_status status =
        fm_check_column_type(sink->encoder->model, sink->feature, dtype, sink->error);
    for (size_t i = 0; sink->rule->flags & FM_COLUMN_RESTRICTED && status == FM_OK && i < count;
         i++)
        status = fmr_check_held(sink->encoder, sink->feature, sink->row - count + i,
                                first[i * sink->stride], sink->listener, sink->error);
    return status;
}

fm_status fm_encode_arrow(const fm_encoder *encoder, const struct ArrowSchema *schema,
                          const struct ArrowArray *batch, size_t first, size_t count, double *rows,
                          const fm_listener *listener, fm_error *error)
{
    struct batch_plan plan = {0};
    fm_status status = check_batch(schema, batch, first, count, error);
    if (status == FM_OK)
        status = plan_batch(encoder, schema, &plan, error);
    for (size_t feature = 0; status == FM_OK && count > 0 && feature < encoder->n_features;
         feature++) {
        struct column_sink sink = {.encoder = encoder,
                                   .rule = &plan.rules[feature],
                                   .feature = feature,
                                   .row = first,
                                   .stride = encoder->n_features,
                                   .listener = listener,
                                   .error = error};
        sink.out = rows + feature;
        size_t column = plan.columns[feature];
        fm_dtype dtype = fmr_arrow_dtype(schema->children[column]);
        sink.judges_numbers =
            encoder->traits & FM_TRAIT_INTEGERS_AS_FLOAT32 && (dtype == FM_I64 || dtype == FM_U64);
        if (!fmr_put_arrow(&sink, schema->children[column], batch->children[column],
                           (size_t)batch->offset + first, count))
            status = FM_ERR_ARGUMENT;
        else
            status = check_column(&sink, dtype, rows + feature, count);
    }
    free(plan.headings);
    free(plan.columns);
    free(plan.holds);
    free(plan.rules);
    return status;
}
