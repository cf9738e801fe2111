/* The input replaces the start of a toy archive: its tar header, index and signature. Hashes are
 * then made right, so that the checks behind them are reached. No code of the archive is run. */
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "dispatch/loader/storage.h"
#include "tests/support/toy_archive.h"

enum { START_SIZE = 3072, MAX_LISTED = 64 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

static struct toy original(void)
{
    static struct toy toy;
    if (!toy.bytes)
        toy = toy_archive(3);
    return toy;
}

/* Mostly mutates a few bytes in place, since moving the rest would spoil every record. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    if (seed % 16 == 0 || max_size < START_SIZE)
        return LLVMFuzzerMutate(data, size, max_size);
    if (size < START_SIZE || seed % 64 == 1)
        memcpy(data, original().bytes, START_SIZE);
    LLVMFuzzerMutate(data + FM_TAR_BLOCK + seed / 64 % (START_SIZE - FM_TAR_BLOCK - 8) / 4 * 4, 8,
                     8);
    return START_SIZE;
}

static void mend_hashes(struct toy toy)
{
    struct fm_index_header *index = toy_index(toy);
    struct fm_index_member *members = (struct fm_index_member *)(index + 1);
    for (size_t i = 0; i < toy_index(original())->n_members; i++)
        if (members[i].reserved == 0 && fmi_within(members[i].offset, members[i].size, toy.size))
            members[i].hash = XXH3_64bits(toy.bytes + members[i].offset, members[i].size);
    if (index->size >= sizeof *index && fmi_within(FM_TAR_BLOCK, index->size, toy.size))
        toy_rehash(toy);
}

static volatile size_t sink;

static void touch(const char *text)
{
    sink += text ? strlen(text) : 0;
}

static void touch_tensor(fm_status status, const fm_tensor_info *tensor)
{
    if (status != FM_OK)
        return;
    touch(tensor->name);
    touch(fm_dtype_name(tensor->dtype));
    for (size_t axis = 0; axis < tensor->rank; axis++)
        sink += (size_t)tensor->shape[axis];
}

static void ask_everything(const fm_model *model)
{
    const fm_host host = {sizeof host, FM_ARCH_X86_64, 0xffff, FM_SYSTEM_LINUX};
    fm_tensor_info tensor = {.size = sizeof tensor};
    fm_variant_info variant = {.size = sizeof variant};
    fm_member_info member = {.size = sizeof member};
    fm_error error = {.size = sizeof error};
    uint64_t value;
    size_t chosen;
    touch(fm_variant(model));
    touch(fm_fallback_reason(model));
    touch(fm_library(model));
    touch(fm_objective(model));
    fm_select(model, &host, NULL, &chosen, &error);
    fm_select(model, &host, "x86-64-v3", &chosen, &error);
    for (size_t i = 0; i < MAX_LISTED; i++) {
        touch(fm_class(model, i));
        touch(fm_fact(model, i, &value));
        touch(fm_metadata(model, fm_metadata_key(model, i)));
        touch(fm_feature_name(model, i));
        touch(fm_label(model, i, fm_n_labels(model, i) - 1));
        touch(fm_frame_label(model, i, fm_n_frame_labels(model, i) - 1));
        touch_tensor(fm_input_tensor(model, i, &tensor), &tensor);
        touch_tensor(fm_output_tensor(model, i, &tensor), &tensor);
        touch(fm_explain(model, &host, i, &variant) == FM_OK ? variant.name : NULL);
        touch(fm_member(model, i, &member) == FM_OK ? member.name : NULL);
        fm_check_member(model, i, NULL);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct toy toy = {malloc(original().size), original().size};
    memcpy(toy.bytes, original().bytes, toy.size);
    memcpy(toy.bytes, data, size < toy.size ? size : toy.size);
    mend_hashes(toy);
    const fm_options options = {.size = sizeof options, .keep_archive = size % 2 == 0};
    fm_error error = {.size = sizeof error};
    fm_model *model = NULL;
    if (fm_open_memory(toy.bytes, size < START_SIZE ? size : toy.size, &options, &model, &error) ==
        FM_OK)
        ask_everything(model);
    else if (model || !error.message[0])
        abort();
    fm_close(model);
    free(toy.bytes);
    return 0;
}
