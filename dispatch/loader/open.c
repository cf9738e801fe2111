/* Opening: index, signature, selection, shared data, then the best variant that is whole. */
#include <stdlib.h>
#include <string.h>

#include "dispatch/loader/model.h"
#include "dispatch/loader/status.h"
#include "variants/table.h"

enum { MAX_PATH_SHOWN = 200 };

struct opening {
    fm_model *model;
    struct storage storage;
    fm_options options;
    fm_host host;
    fm_error error;
};

static fm_status take_options(struct opening *o, const fm_options *given)
{
    if (given) {
        if (!fmi_has(given, keep_archive))
            return fm_fail(&o->error, FM_ERR_ARGUMENT, "set options.size to sizeof options");
        memcpy(&o->options, given, given->size < sizeof *given ? given->size : sizeof *given);
    }
    if (o->options.mode != FM_MAP_SNAPSHOT && o->options.mode != FM_MAP_SHARED)
        return fm_fail(&o->error, FM_ERR_ARGUMENT, "options.mode is not an fm_map_mode");
    if (!o->options.variant || !*o->options.variant)
        o->options.variant = getenv("FATMODEL_VARIANT");
    if (o->options.variant && !*o->options.variant)
        o->options.variant = NULL;
    return FM_OK;
}

/* `status` is that of fetching the member's bytes. */
static fm_status check(struct opening *o, const struct fm_index_member *member, fm_status status,
                       const void *bytes)
{
    if (status != FM_OK && status != FM_ERR_DAMAGED)
        return status;
    return fmi_check_member(&o->storage, o->model->index, member, status == FM_OK ? bytes : NULL,
                            &o->error);
}

/* The caller frees *bytes, also after a failure. */
static fm_status read_member(struct opening *o, const struct fm_index_member *member, void **bytes)
{
    if (!fmi_within(member->offset, member->size, o->storage.size))
        return check(o, member, FM_ERR_DAMAGED, NULL);
    if (!(*bytes = malloc(member->size + 1)))
        return fm_fail_memory(&o->error);
    fm_status status = fmi_read(&o->storage, member->offset, member->size, *bytes, &o->error);
    return check(o, member, status, *bytes);
}

static fm_status keep_archive(struct opening *o)
{
    fm_model *model = o->model;
    fm_status status =
        fmi_map(&o->storage, 0, o->storage.size, o->options.mode, &model->archive_pages, &o->error);
    o->storage.bytes = model->archive_pages.bytes;
    model->archive_size = o->storage.size;
    return status;
}

static fm_status describe(struct opening *o)
{
    fm_model *model = o->model;
    fm_status status = fmi_read_index(&o->storage, &model->index, &o->error);
    if (status == FM_OK && o->options.keep_archive)
        status = keep_archive(o);
    if (status != FM_OK)
        return status;
    const struct fm_index_member *member = fmi_find_member(model->index, FM_MEMBER_SIGNATURE);
    void *signature = NULL;
    status = read_member(o, member, &signature);
    model->signature = signature;
    model->signature_size = member->size;
    return status == FM_OK ? fmi_accept_signature(model, &o->error) : status;
}

static fm_status find_damaged_variants(struct opening *o)
{
    const struct fm_index_header *index = o->model->index;
    for (size_t i = 0; i < index->n_variants; i++) {
        void *code = NULL;
        fm_status status = read_member(o, fmi_member(index, fmi_variant(index, i)->member), &code);
        free(code);
        if (status == FM_ERR_DAMAGED)
            o->model->damaged |= UINT64_C(1) << i;
        else if (status != FM_OK)
            return status;
    }
    return FM_OK;
}

static fm_status load_data(struct opening *o)
{
    fm_model *model = o->model;
    const struct fm_index_member *member = fmi_find_member(model->index, FM_MEMBER_DATA);
    fm_status status = FM_ERR_DAMAGED;
    if (!model->archive_pages.bytes) {
        status = fmi_map(&o->storage, member->offset, member->size, o->options.mode,
                         &model->data_pages, &o->error);
        model->data = model->data_pages.bytes;
    } else if (fmi_within(member->offset, member->size, model->archive_size)) {
        status = FM_OK;
        model->data = model->archive_pages.bytes + member->offset;
    }
    return check(o, member, status, model->data);
}

static fm_status load_variant(struct opening *o, const struct fm_index_variant *variant)
{
    fm_model *model = o->model;
    const struct fm_index_member *member = fmi_member(model->index, variant->member);
    model->mode = o->storage.file != NO_FILE ? o->options.mode : FM_MAP_SNAPSHOT;
    fm_status status = fmi_map_code(&o->storage, member->offset, member->size, &model->mode,
                                    &model->code_pages, &o->error);
    const unsigned char *code = model->code_pages.bytes;
    if ((status = check(o, member, status, code)) != FM_OK) {
        fmi_unmap(&model->code_pages);
        return status;
    }
    model->variant = variant;
    model->has_abi_1 = model->index->abi_version < 2;
    for (size_t entry = 0; entry < FM_N_ENTRIES; entry++) {
        uint64_t offset = fmi_entry_offset(model->index, variant, entry);
        model->entries[entry] = offset ? code + offset : NULL;
    }
    for (unsigned flags = 0; model->entries[FM_ENTRY_PREDICT] && flags <= FM_PREDICT_CONTRIBUTIONS;
         flags++)
        model->predict_flags |= (unsigned)(fm_n_outputs(model, flags) > 0) << flags;
    return FM_OK;
}

/* Takes o->error as the reason to skip a variant, unless the caller wants no fallback. */
static fm_status skip(struct opening *o)
{
    if (o->options.strict || o->options.variant)
        return o->error.status;
    if (o->model->fallback.status == FM_OK)
        o->model->fallback = o->error;
    return FM_OK;
}

static fm_status skip_unknown_needs(struct opening *o, size_t chosen)
{
    for (size_t i = fm_n_variants(o->model); !o->options.variant && --i > chosen;) {
        if (fmi_fit(o->model, &o->host, i) == FM_FIT_UNKNOWN_NEED) {
            fm_set_error(&o->error, FM_ERR_VERSION, "%s" UNKNOWN_NEED,
                         fmi_variant(o->model->index, i)->name);
            return skip(o);
        }
    }
    return FM_OK;
}

static fm_status load_best_variant(struct opening *o, size_t chosen)
{
    fm_status status;
    while ((status = load_variant(o, fmi_variant(o->model->index, chosen))) == FM_ERR_DAMAGED) {
        o->model->damaged |= UINT64_C(1) << chosen;
        if (skip(o) != FM_OK || fm_select(o->model, &o->host, NULL, &chosen, NULL) != FM_OK)
            break;
    }
    return status == FM_OK ? skip_unknown_needs(o, chosen) : status;
}

static fm_status load(struct opening *o)
{
    size_t chosen = 0;
    o->host.size = sizeof o->host;
    fm_host_detect(&o->host);
    fm_status status = fm_host_disable(&o->host, &o->options, &o->error);
    o->storage.host_has_v3 = (o->host.features & NEEDS_X86_V3) == NEEDS_X86_V3;
    if (status == FM_OK)
        status = fm_select(o->model, &o->host, o->options.variant, &chosen, &o->error);
    if (status == FM_OK)
        status = load_data(o);
    return status == FM_OK ? load_best_variant(o, chosen) : status;
}

static void report(const struct opening *o, const char *path, fm_error *error)
{
    /* The end of a long path says more than its start, and the cause must not be cut off. */
    size_t length = path ? strlen(path) : 0;
    size_t cut = length > MAX_PATH_SHOWN ? length - MAX_PATH_SHOWN : 0;
    fm_set_error(error, o->error.status, "%s%s%s%s", cut ? "..." : "", path ? path + cut : "",
                 path ? ": " : "", o->error.message);
}

static fm_status open_model(const char *path, struct storage storage, const fm_options *options,
                            fm_status (*finish)(struct opening *), fm_model **model,
                            fm_error *error)
{
    if (model)
        *model = NULL;
    if (!model || (!path && !storage.bytes))
        return fm_fail(error, FM_ERR_ARGUMENT, "the archive or the place for the model is NULL");
    struct opening o = {.model = calloc(1, sizeof *o.model), .storage = storage};
    fm_status status = o.model ? take_options(&o, options) : fm_fail_memory(&o.error);
    if (status == FM_OK && path)
        status = fmi_open_file(path, &o.storage.file, &o.storage.size, &o.error);
    if (status == FM_OK)
        status = describe(&o);
    if (status == FM_OK)
        status = finish(&o);
    if (o.storage.file != NO_FILE)
        fmi_close_file(o.storage.file);
    if (status != FM_OK) {
        report(&o, path, error);
        fm_close(o.model);
        return status;
    }
    fm_set_error(error, FM_OK, "%s", "");
    *model = o.model;
    return FM_OK;
}

fm_status fm_open(const char *path, const fm_options *options, fm_model **model, fm_error *error)
{
    return open_model(path, (struct storage){.file = NO_FILE}, options, load, model, error);
}

fm_status fm_open_memory(const void *bytes, size_t size, const fm_options *options,
                         fm_model **model, fm_error *error)
{
    return open_model(NULL, (struct storage){.file = NO_FILE, .bytes = bytes, .size = size},
                      options, load, model, error);
}

fm_status fm_inspect(const char *path, const fm_options *options, fm_model **model, fm_error *error)
{
    return open_model(path, (struct storage){.file = NO_FILE}, options, find_damaged_variants,
                      model, error);
}

void fm_close(fm_model *model)
{
    if (!model)
        return;
    fmi_unmap(&model->code_pages);
    fmi_unmap(&model->data_pages);
    fmi_unmap(&model->archive_pages);
    free(model->signature);
    free(model->index);
    free(model);
}
