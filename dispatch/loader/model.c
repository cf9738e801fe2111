/* Questions about how an archive was opened, and about its members. */
#include "dispatch/loader/model.h"

#include "dispatch/loader/status.h"

const char *fm_variant(const fm_model *model)
{
    return model->variant ? model->variant->name : NULL;
}

const char *fm_fallback_reason(const fm_model *model)
{
    return model->fallback.status != FM_OK ? model->fallback.message : NULL;
}

fm_map_mode fm_mode(const fm_model *model)
{
    return model->mode;
}

const void *fm_code(const fm_model *model, size_t *size)
{
    if (size)
        *size = model->variant ? fmi_member(model->index, model->variant->member)->size : 0;
    return model->code_pages.bytes;
}

const void *fm_archive_bytes(const fm_model *model, size_t *size)
{
    if (size)
        *size = model->archive_size;
    return model->archive_pages.bytes;
}

unsigned fm_format_version(const fm_model *model)
{
    return model->index->format_version;
}

size_t fm_n_members(const fm_model *model)
{
    return model->index->n_members;
}

fm_status fm_member(const fm_model *model, size_t index, fm_member_info *info)
{
    if (!fmi_has(info, hash) || index >= fm_n_members(model))
        return FM_ERR_ARGUMENT;
    const struct fm_index_member *member = fmi_member(model->index, index);
    info->name = member->name;
    info->kind = (fm_member_kind)member->kind;
    info->offset = member->offset;
    info->length = member->size;
    info->hash = member->hash;
    return FM_OK;
}

fm_status fm_check_member(const fm_model *model, size_t index, fm_error *error)
{
    const struct storage kept = {
        .file = NO_FILE, .bytes = model->archive_pages.bytes, .size = model->archive_size};
    if (!kept.bytes || index >= fm_n_members(model))
        return fm_fail(error, FM_ERR_ARGUMENT, "no such member, or keep_archive was not set");
    const struct fm_index_member *member = fmi_member(model->index, index);
    bool present = fmi_within(member->offset, member->size, kept.size);
    return fmi_check_member(&kept, model->index, member,
                            present ? kept.bytes + member->offset : NULL, error);
}
