/* Writes the header of an exported model. Text from the model appears only in string literals. */
#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "dispatch/support/shape.h"
#include "pack/export/export.h"

struct header {
    const struct export_plan *plan;
    const struct signature *signature;
    FILE *out;
};

/* printf in which @ stands for the model's name and ^ for the same in capitals. */
__attribute__((format(printf, 2, 3))) static void put(const struct header *h, const char *format,
                                                      ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (const char *c = text; *c; c++) {
        if (*c != '@' && *c != '^')
            fputc(*c, h->out);
        else
            for (const char *letter = h->plan->name; *letter; letter++)
                fputc(*c == '^' ? toupper((unsigned char)*letter) : *letter, h->out);
    }
}

/* Safe in a comment too: it escapes the stars of comment marks, and the ?? of trigraphs. */
static void put_escaped(const struct header *h, const char *text)
{
    for (const unsigned char *c = (const unsigned char *)text; c && *c; c++)
        fprintf(h->out, *c < ' ' || *c > '~' || strchr("\"\\*?", *c) ? "\\%03o" : "%c", *c);
}

static void put_literal(const struct header *h, const char *text)
{
    fputc('"', h->out);
    put_escaped(h, text);
    fputc('"', h->out);
}

static void put_opening(const struct header *h)
{
    const struct export_system *system = h->plan->system;
    put(h, "/* @: a model compiled by fatmodel " FM_VERSION " for %s. Link it with @.o.\n *\n",
        system->name);
    put(h, " * The object holds code for ");
    for (size_t i = 0; i < system->n_machines; i++)
        put(h, "%s%s", i ? ", " : "", system->machines[i].target.name);
    put(h, "%s.\n", system->n_machines > 1 ? ", and chooses on first use" : "");
    put(h, " * Its answers %s.\n",
        h->plan->program->same_bits ? "have the same bits on every target"
                                    : "may differ in their last bits from one target to another");
    if (h->plan->program->error_bound)
        put(h, " * Its raw scores are within %s of the exact ones.\n",
            h->plan->program->error_bound);
    put(h,
        " * A call allocates nothing. Threads may call at once, each with scratch of its own.\n"
        " * Each int result is 0 on success, %d for a bad argument, %d for no scratch, and %d for\n"
        " * something that this model does not offer. */\n",
        FM_ERR_ARGUMENT, FM_ERR_SCRATCH, FM_ERR_UNSUPPORTED);
    put(h, "#ifndef FATMODEL_EXPORTED_@_H\n#define FATMODEL_EXPORTED_@_H\n\n#include "
           "<stddef.h>\n#include <stdint.h>\n\n"
           "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n");
    put(h,
        "/* Bytes of scratch for any call and any number of rows, with any contents and "
        "alignment:\n"
        " *     static unsigned char scratch[^_SCRATCH_SIZE]; */\n"
        "#define ^_SCRATCH_SIZE %zu\n\n",
        h->plan->scratch_size);
}

static void put_tensors(const struct header *h, const char *array, const char *macro,
                        const struct tensor_spec *specs, size_t count)
{
    const struct size_spec *sizes = h->signature->sizes;
    bool has_rows = !h->signature->n_sizes || sizes[0].most == INT64_MAX;
    int64_t largest[FM_MAX_SIZES] = {1};
    for (size_t i = has_rows; i < h->signature->n_sizes; i++)
        largest[i] = sizes[i].most;
    put(h, "#define ^_N_%sS %zu\n", macro, count);
    for (size_t i = 0; i < count; i++) {
        size_t values = tensor_spec_bytes_at(&specs[i], largest) / fm_dtype_size(specs[i].dtype);
        put(h, "/* %s[%zu] ", array, i);
        put_literal(h, specs[i].name);
        put(h, ": ");
        put_escaped(h, describe_spec(h->signature, &specs[i]).text);
        put(h, "%s%s */\n",
            has_rows && specs[i].rank && specs[i].shape[0] == FM_BATCH
                ? "; the sizes are for one row"
                : "",
            h->signature->n_sizes ? "; at most:" : "");
        put(h, "#define ^_%s_%zu_COUNT %zu\n#define ^_%s_%zu_BYTES %zu\n", macro, i, values, macro,
            i, values * fm_dtype_size(specs[i].dtype));
    }
    put(h, "\n");
}

static void put_sizes(const struct header *h)
{
    put(h, "#define ^_N_SIZES %zu\n", h->signature->n_sizes);
    for (size_t i = 0; i < h->signature->n_sizes; i++) {
        const struct size_spec *size = &h->signature->sizes[i];
        put(h, "/* sizes[%zu] ", i);
        put_literal(h, size->name);
        put(h,
            "%s */\n#define ^_SIZE_%zu_LEAST INT64_C(%" PRId64
            ")\n#define ^_SIZE_%zu_MOST INT64_C(%" PRId64 ")\n",
            size->formula ? " follows from the others, and may be given as -1" : "", i, size->least,
            i, size->most);
    }
    put(h,
        "\n/* Checks the sizes, and fills in those that follow from others: they give the outputs' "
        "shapes. */\n"
        "int @_complete_sizes(int64_t *sizes);\n"
        "/* As @_run, with all of the sizes. If one is out of bounds, nothing is written. */\n"
        "int @_run_sized(const void *const *inputs, void *const *outputs, const int64_t *sizes,\n"
        "    void *scratch);\n\n");
}

static void put_functions(const struct header *h)
{
    put(h,
        "/* Tensors are dense and row-major, each aligned to its element. Outputs overlap "
        "nothing.\n"
        " * %s */\n"
        "int @_run(const void *const *inputs, void *const *outputs, size_t batch, void "
        "*scratch);\n\n",
        h->signature->n_sizes       ? "batch is sizes[0], and this fails if there are more."
        : h->plan->facts.is_batched ? "batch is the number of rows."
                                    : "batch is 1.");
    if (h->plan->facts.probe_batch)
        put(h,
            "/* Runs stored inputs. Returns 0 if this device gives the stored answers, and %d if "
            "not. */\n",
            FM_ERR_DAMAGED);
    else
        put(h, "/* No answers are stored for this model, so this always returns %d. */\n",
            FM_ERR_UNSUPPORTED);
    put(h, "int @_self_test(void *scratch);\n\n");
    put(h, "/* The name of the code that runs on this processor. */\nconst char "
           "*@_variant(void);\n\n");
}

static void put_predict(const struct header *h)
{
    const struct signature *signature = h->signature;
    put(h, "#define ^_N_FEATURES %zu\n", signature->n_features);
    put(h, "/* Values in an output row when flags is 0. */\n#define ^_PREDICT_WIDTH %zu\n",
        signature->predict_width);
    if (signature->raw_width)
        put(h,
            "/* The flag for scores before the objective's transform, and their width. */\n"
            "#define ^_RAW %d\n#define ^_RAW_WIDTH %zu\n",
            FM_PREDICT_RAW, signature->raw_width);
    if (signature->leaf_width)
        put(h,
            "/* The flag for each tree's leaf number, and their width. */\n"
            "#define ^_LEAF %d\n#define ^_LEAF_WIDTH %zu\n",
            FM_PREDICT_LEAF, signature->leaf_width);
    if (signature->has_contributions)
        put(h,
            "/* The flag for SHAP contributions, and their width: for each raw score, one for "
            "each\n"
            " * feature and then the bias. */\n"
            "#define ^_CONTRIBUTIONS %d\n#define ^_CONTRIBUTIONS_WIDTH %zu\n",
            FM_PREDICT_CONTRIBUTIONS, signature->raw_width * (signature->n_features + 1));
    put(h, "\n/* Scores n_rows rows of ^_N_FEATURES values; NaN marks a missing value. */\n");
    for (int bits = 64; bits >= 32; bits -= 32)
        put(h,
            "int @_predict_f%d(const %s *rows, size_t n_rows, double *out, unsigned flags,\n"
            "    void *scratch);\n",
            bits, bits == 64 ? "double" : "float");
    if (signature->takes_base_margin)
        put(h, "\n/* The same with ^_RAW_WIDTH offsets for each row. They replace XGBoost's base "
               "score,\n * and are added to other libraries' raw scores. */\n");
    for (int bits = 64; signature->takes_base_margin && bits >= 32; bits -= 32)
        put(h,
            "int @_predict_with_margin_f%d(const %s *rows, size_t n_rows,\n"
            "    const double *base_margin, double *out, unsigned flags, void *scratch);\n",
            bits, bits == 64 ? "double" : "float");
    put(h, "\n");
}

static bool has_column_names(const struct signature *signature)
{
    for (size_t i = 0; signature->columns && i < signature->n_features; i++)
        if (!signature->columns[i].name)
            return false;
    return signature->columns && signature->n_features;
}

static void put_labels(const struct header *h, const struct labels *labels)
{
    for (size_t i = 0; i < labels->count; i++) {
        put(h, "        ");
        put_literal(h, labels->text[i]);
        put(h, ",\n");
    }
    put(h, "        NULL};\n");
}

static void put_column_names(const struct header *h)
{
    put(h, "/* The names of the features, in order, and then NULL. */\n"
           "static const char *const @_columns[] = {\n");
    for (size_t i = 0; i < h->signature->n_features; i++) {
        put(h, "    ");
        put_literal(h, h->signature->columns[i].name);
        put(h, ",\n");
    }
    put(h, "    NULL};\nstatic inline const char *const *@_feature_names(void)\n{\n"
           "    return @_columns;\n}\n\n");
}

static void put_category_labels(const struct header *h)
{
    const struct column *columns = h->signature->columns;
    bool any = false;
    for (size_t i = 0; columns && i < h->signature->n_features; i++) {
        if (!columns[i].labels.count)
            continue;
        if (!any)
            put(h, "/* A feature's category labels and then NULL; NULL if it is a plain number.\n"
                   " * A row holds a label's position in this list. */\n"
                   "static inline const char *const *@_labels(size_t feature)\n{\n");
        any = true;
        if (columns[i].has_unseen_code)
            put(h, "    /* Any other label is %zu, and a missing one is NaN. */\n",
                columns[i].labels.count);
        put(h, "    static const char *const labels_%zu[] = {\n", i);
        put_labels(h, &columns[i].labels);
        put(h, "    if (feature == %zu)\n        return labels_%zu;\n", i, i);
    }
    if (any)
        put(h, "    return NULL;\n}\n\n");
}

static void put_hashed_labels(const struct header *h)
{
    put(h,
        "/* What a row holds for a label, given as UTF-8 text. An integer label is its digits, or "
        "may\n * stand in the row as itself. Only a double holds the result. These features take "
        "labels:\n *");
    for (size_t i = 0; i < h->signature->n_features; i++)
        if (h->signature->columns[i].is_hashed)
            put(h, " %zu", i);
    put(h, " */\ndouble @_hashed_label(const char *text, size_t length);\n\n");
}

static void put_classes(const struct header *h)
{
    put(h, "/* The names of the classes, in order, and then NULL. */\n"
           "static inline const char *const *@_classes(void)\n{\n"
           "    static const char *const names[] = {\n");
    put_labels(h, &h->signature->classes);
    put(h, "    return names;\n}\n\n");
}

static void put_descriptions(const struct header *h, const char *array,
                             const struct tensor_spec *specs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        put(h, "    static const int64_t %s_shape_%zu[] = {", array, i);
        for (size_t axis = 0; axis < specs[i].rank; axis++)
            put(h, "%s%" PRId64, axis ? ", " : "", specs[i].shape[axis]);
        put(h, "%s};\n", specs[i].rank ? "" : "0");
    }
    if (count)
        put(h, "    static const fm_tensor_info %s[] = {\n", array);
    for (size_t i = 0; i < count; i++) {
        put(h, "        {sizeof(fm_tensor_info), ");
        put_literal(h, specs[i].name);
        put(h, ", (fm_dtype)%d, %zu, %s_shape_%zu}%s\n", (int)specs[i].dtype, specs[i].rank, array,
            i, i + 1 < count ? "," : "};");
    }
}

static void put_linked_model(const struct header *h)
{
    const struct signature *signature = h->signature;
    bool named = has_column_names(signature);
    put(h,
        "#ifdef FATMODEL_BIND_H\n/* For fm_bind_linked, if fatmodel_bind.h is included first. */\n"
        "static inline const fm_linked_model *@_linked(void)\n{\n");
    put_descriptions(h, "inputs", signature->inputs, signature->n_inputs);
    put_descriptions(h, "outputs", signature->outputs, signature->n_outputs);
    put(h,
        "    static const fm_linked_model model = {\n"
        "        sizeof(fm_linked_model), %zu, %s, %zu, %s, %zu, %s,\n"
        "        ^_SCRATCH_SIZE, @_run};\n    return &model;\n}\n#endif\n\n",
        signature->n_inputs, signature->n_inputs ? "inputs" : "NULL", signature->n_outputs,
        signature->n_outputs ? "outputs" : "NULL", named ? signature->n_features : 0,
        named ? "@_columns" : "NULL");
}

static void put_header(const struct header *h)
{
    const struct signature *signature = h->signature;
    put_opening(h);
    put_tensors(h, "inputs", "INPUT", signature->inputs, signature->n_inputs);
    put_tensors(h, "outputs", "OUTPUT", signature->outputs, signature->n_outputs);
    put_functions(h);
    if (signature->n_sizes)
        put_sizes(h);
    if (signature->n_features)
        put_predict(h);
    if (has_column_names(signature))
        put_column_names(h);
    put_category_labels(h);
    if (has_hashed_columns(signature))
        put_hashed_labels(h);
    if (signature->classes.count)
        put_classes(h);
    if (!signature->n_sizes)
        put_linked_model(h);
    put(h, "#ifdef __cplusplus\n}\n#endif\n#endif\n");
}

bool export_header(const struct export_plan *plan, struct arena *arena, struct bytes *header,
                   struct error *error)
{
    char *text = NULL;
    struct header h = {plan, &plan->program->signature, open_memstream(&text, &header->size)};
    if (!h.out)
        return fail_memory(error);
    put_header(&h);
    bool written = !ferror(h.out);
    header->data = !fclose(h.out) && written ? arena_copy(arena, text, header->size, 1) : NULL;
    free(text);
    return header->data || fail_memory(error);
}
