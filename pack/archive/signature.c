/* Encodes the signature in two passes of the same code: the first only measures. */
#include <string.h>

#include "fatmodel_archive.h"
#include "pack/archive/members.h"

struct encoder {
    unsigned char *bytes; /* NULL while measuring */
    uint64_t size;
};

static void store(struct encoder *e, uint64_t offset, const void *value, size_t size)
{
    if (e->bytes)
        memcpy(e->bytes + offset, value, size);
}

static struct fm_list reserve(struct encoder *e, size_t count, size_t item_size)
{
    if (count == 0)
        return (struct fm_list){0};
    uint64_t offset = round_up(e->size, 8);
    e->size = offset + count * item_size;
    return (struct fm_list){(uint32_t)offset, (uint32_t)count};
}

static fm_text put_text(struct encoder *e, const char *text)
{
    if (!text)
        return 0;
    uint64_t offset = e->size;
    size_t size = strlen(text) + 1;
    store(e, offset, text, size);
    e->size += size;
    return (fm_text)offset;
}

static struct fm_list put_labels(struct encoder *e, const struct labels *labels)
{
    struct fm_list list = reserve(e, labels->count, sizeof(fm_text));
    for (size_t i = 0; i < labels->count; i++) {
        fm_text text = put_text(e, labels->text[i]);
        store(e, list.offset + i * sizeof text, &text, sizeof text);
    }
    return list;
}

static struct fm_list put_kinds(struct encoder *e, const struct labels *labels)
{
    struct fm_list list = reserve(e, labels->count, 1);
    for (size_t i = 0; i < labels->count; i++)
        store(e, list.offset + i, &(uint8_t){label_kind(labels, i)}, 1);
    return list;
}

static struct fm_list put_tensors(struct encoder *e, const struct tensor_spec *specs, size_t count)
{
    struct fm_list list = reserve(e, count, sizeof(struct fm_signature_tensor));
    for (size_t i = 0; i < count; i++) {
        struct fm_signature_tensor record = {.dtype = specs[i].dtype};
        record.name = put_text(e, specs[i].name);
        record.shape = reserve(e, specs[i].rank, sizeof(int64_t));
        if (specs[i].rank > 0)
            store(e, record.shape.offset, specs[i].shape, specs[i].rank * sizeof(int64_t));
        store(e, list.offset + i * sizeof record, &record, sizeof record);
    }
    return list;
}

static struct fm_list put_sizes(struct encoder *e, const struct size_spec *specs, size_t count)
{
    struct fm_list list = reserve(e, count, sizeof(struct fm_signature_size));
    for (size_t i = 0; i < count; i++) {
        struct fm_signature_size record = {.least = specs[i].least, .most = specs[i].most};
        record.name = put_text(e, specs[i].name);
        record.formula = put_text(e, specs[i].formula);
        store(e, list.offset + i * sizeof record, &record, sizeof record);
    }
    return list;
}

static uint32_t value_flags(const struct column *column)
{
    return (column->domain ? FM_COLUMN_RESTRICTED : 0) |
           (column->domain && !column->domain->has_nan ? FM_COLUMN_NO_GAPS : 0) |
           column->refused_types;
}

static struct fm_list put_domains(struct encoder *e, const struct signature *s)
{
    bool has_any = s->columns && s->row_traits & FM_TRAIT_CHECKS_ROWS;
    struct fm_list lists = reserve(e, has_any ? s->n_features : 0, sizeof lists);
    for (size_t i = 0; i < lists.count; i++) {
        const struct number_set *domain = s->columns[i].domain;
        struct fm_list list = reserve(e, domain ? domain->count : 0, sizeof(struct range));
        if (domain && domain->count > 0)
            store(e, list.offset, domain->ranges, domain->count * sizeof(struct range));
        store(e, lists.offset + i * sizeof list, &list, sizeof list);
    }
    return lists;
}

static void put_column(struct encoder *e, struct fm_list columns, struct fm_list kind_lists,
                       size_t index, const struct column *column)
{
    struct fm_signature_column record = {
        .flags = value_flags(column) | (column->categorical ? FM_COLUMN_CATEGORICAL : 0) |
                 (labels_are_numbers(&column->labels) ? FM_COLUMN_NUMERIC_LABELS : 0) |
                 (column->is_hashed ? FM_COLUMN_HASHED : 0) |
                 (column->is_dropped ? FM_COLUMN_DROPPED : 0) |
                 (column->has_unseen_code ? FM_COLUMN_UNSEEN_CODE : 0)};
    record.name = put_text(e, column->name);
    record.labels = put_labels(e, &column->labels);
    store(e, columns.offset + index * sizeof record, &record, sizeof record);
    struct fm_list kinds = put_kinds(e, &column->labels);
    store(e, kind_lists.offset + index * sizeof kinds, &kinds, sizeof kinds);
}

static void put_columns(struct encoder *e, const struct signature *s,
                        struct fm_signature_header *header)
{
    const size_t record_size = sizeof(struct fm_signature_column);
    size_t n_columns = s->columns ? s->n_features : 0;
    header->columns = reserve(e, n_columns, record_size);
    header->column_kinds = reserve(e, n_columns, sizeof(struct fm_list));
    for (size_t i = 0; i < n_columns; i++)
        put_column(e, header->columns, header->column_kinds, i, &s->columns[i]);
    header->frame_columns = reserve(e, s->n_frame_categories, record_size);
    header->frame_column_kinds = reserve(e, s->n_frame_categories, sizeof(struct fm_list));
    for (size_t i = 0; i < s->n_frame_categories; i++)
        put_column(e, header->frame_columns, header->frame_column_kinds, i,
                   &(struct column){.categorical = true, .labels = s->frame_categories[i]});
    const size_t choice_size = sizeof(fm_label_choice);
    header->label_choices = reserve(e, s->n_frame_categories ? n_columns : 0, choice_size);
    for (size_t i = 0; i < header->label_choices.count; i++)
        store(e, header->label_choices.offset + i * choice_size, &s->columns[i].choice,
              choice_size);
}

static struct fm_list put_label_hashes(struct encoder *e, const struct signature *s)
{
    struct fm_list lists = reserve(e, has_hashed_columns(s) ? s->n_features : 0, sizeof lists);
    for (size_t i = 0; i < lists.count; i++) {
        struct fm_list list = reserve(e, s->columns[i].n_hashes, sizeof(uint32_t));
        if (list.count > 0)
            store(e, list.offset, s->columns[i].hashes, list.count * sizeof(uint32_t));
        store(e, lists.offset + i * sizeof list, &list, sizeof list);
    }
    return lists;
}

static struct fm_list put_facts(struct encoder *e, const struct program *program)
{
    struct fm_list list = reserve(e, program->n_facts, sizeof(struct fm_signature_fact));
    for (size_t i = 0; i < program->n_facts; i++) {
        struct fm_signature_fact record = {.name = put_text(e, program->facts[i].name),
                                           .value = program->facts[i].value};
        store(e, list.offset + i * sizeof record, &record, sizeof record);
    }
    return list;
}

static struct fm_list put_metadata(struct encoder *e, const struct metadata *metadata)
{
    struct fm_list list = reserve(e, 2 * metadata->count, sizeof(fm_text));
    for (size_t i = 0; i < metadata->count; i++) {
        fm_text pair[2];
        pair[0] = put_text(e, metadata->entries[i].key);
        pair[1] = put_text(e, metadata->entries[i].value);
        store(e, list.offset + i * sizeof pair, pair, sizeof pair);
    }
    return list;
}

static uint32_t traits(const struct program *program)
{
    const struct signature *s = &program->signature;
    return s->row_traits | (program->same_bits ? FM_TRAIT_SAME_BITS : 0) |
           (s->takes_base_margin ? FM_TRAIT_BASE_MARGIN : 0) |
           (s->has_contributions ? FM_TRAIT_CONTRIBUTIONS : 0) |
           (s->gives_probabilities ? FM_TRAIT_PROBABILITIES : 0) |
           (s->unseen_label_is_error ? FM_TRAIT_UNSEEN_LABEL_IS_ERROR : 0) |
           (s->absent_is_missing ? FM_TRAIT_ABSENT_IS_MISSING : 0) |
           (labels_are_numbers(&s->classes) ? FM_TRAIT_NUMERIC_CLASSES : 0);
}

static void put_signature(struct encoder *e, const struct program *program)
{
    const struct signature *s = &program->signature;
    struct fm_signature_header header = {
        .header_size = sizeof header,
        .traits = traits(program),
        /* Never 0, and a size that aligned_alloc takes. */
        .scratch_size = round_up(program->scratch_size ? program->scratch_size : 1, 64),
        .n_features = s->n_features,
        .predict_width = s->predict_width,
        .raw_width = s->raw_width,
        .leaf_width = s->leaf_width,
    };
    e->size = sizeof header;
    header.library = put_text(e, s->library);
    header.objective = put_text(e, s->objective);
    header.inputs = put_tensors(e, s->inputs, s->n_inputs);
    header.outputs = put_tensors(e, s->outputs, s->n_outputs);
    header.sizes = put_sizes(e, s->sizes, s->n_sizes);
    put_columns(e, s, &header);
    header.label_hashes = put_label_hashes(e, s);
    header.classes = put_labels(e, &s->classes);
    header.class_kinds = put_kinds(e, &s->classes);
    header.domains = put_domains(e, s);
    header.class_threshold = s->class_threshold;
    header.facts = put_facts(e, program);
    header.metadata = put_metadata(e, &program->metadata);
    put_text(e, ""); /* the loader relies on a last NUL */
    store(e, 0, &header, sizeof header);
}

bool encode_signature(const struct program *program, struct arena *arena, struct bytes *member,
                      struct error *error)
{
    struct encoder e = {0};
    put_signature(&e, program);
    if (e.size > UINT32_MAX)
        return fail(error, "the model's names and labels take more than 4 GiB");
    if (!(e.bytes = arena_array(arena, e.size, 1)))
        return fail_memory(error);
    put_signature(&e, program);
    *member = (struct bytes){e.bytes, e.size};
    return true;
}
