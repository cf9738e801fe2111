#include "dispatch/cli/workload.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "dispatch/cli/cli.h"
#include "dispatch/cli/csv_rows.h"
#include "dispatch/cli/npy_rows.h"

/* Far more than any cache holds, so further rows would change no figure. */
enum { MAX_ROW_BYTES = 256 << 20 };

static void take_sizes(struct workload *work, const fm_model *archive, const int64_t *sizes)
{
    fm_tensor_info first = {.size = sizeof first};
    bool has_rows = fm_n_sizes(archive) == 0 || (fm_input_tensor(archive, 0, &first) == FM_OK &&
                                                 first.rank > 0 && first.shape[0] == FM_BATCH);
    memcpy(work->sizes, sizes, sizeof work->sizes);
    work->batch = has_rows && *sizes != FM_SIZE_OMITTED ? (size_t)*sizes : 1;
}

static int load_probe(struct workload *work, const fm_model *archive)
{
    fm_member_info member = {.size = sizeof member};
    for (size_t i = 0; fm_member(archive, i, &member) == FM_OK; i++) {
        if (member.kind != FM_MEMBER_CHECK)
            continue;
        if (!read_check(archive, i, archive, &work->probe))
            return CLI_FAILED;
        take_sizes(work, archive, work->probe.sizes);
        work->tensors = work->probe.tensors;
        return CLI_DONE;
    }
    return cli_fail("the archive stores no inputs; name some files");
}

static bool keep_rows(const struct scorer *scorer, const struct rows *rows)
{
    struct workload *work = scorer->context;
    size_t width = fm_n_features(scorer->model), size = fm_dtype_size(rows->dtype);
    size_t used = work->batch * width * size;
    if (used >= MAX_ROW_BYTES || rows->count == 0)
        return true;
    char *copy = realloc(work->row_copy, used + rows->count * width * size);
    if (!copy) {
        cli_error("out of memory");
        return false;
    }
    for (size_t i = 0; i < rows->count * width; i++) {
        ptrdiff_t at = (ptrdiff_t)(i / width) * rows->row_stride +
                       (ptrdiff_t)(i % width) * rows->column_stride;
        memcpy(copy + used + i * size, (const char *)rows->values + at * (ptrdiff_t)size, size);
    }
    work->rows = work->row_copy = copy;
    work->row_type = rows->dtype;
    work->batch += rows->count;
    return true;
}

static bool read_rows(FILE *file, const char *path, struct scorer *scorer)
{
    if (ungetc(getc(file), file) != NPY_FIRST_BYTE)
        return score_csv_rows(file, path, &(struct csv_options){0}, scorer);
    return score_npy_rows(file, path, scorer);
}

/* Reads the file as `predict` does. */
static int load_rows(struct workload *work, const fm_model *archive, const char *path)
{
    struct scorer scorer = {.model = archive, .take_rows = keep_rows, .context = work};
    FILE *file = fopen(path, "rb");
    if (!file)
        return cli_fail("%s: %s", path, strerror(errno));
    bool done = read_rows(file, path, &scorer);
    scorer_release(&scorer);
    fclose(file);
    return done ? CLI_DONE : CLI_FAILED;
}

static int load_tensors(struct workload *work, const fm_model *archive, char *const *files,
                        size_t n_files)
{
    int status = tensor_files_read(&work->tensor_files, archive, files, n_files);
    take_sizes(work, archive, work->tensor_files.sizes);
    work->tensors = work->tensor_files.values;
    return status;
}

int workload_load(struct workload *work, const fm_model *archive, char *const *files,
                  size_t n_files)
{
    bool is_forest = fm_n_outputs(archive, FM_PREDICT_RAW) > 0;
    int status;
    if (n_files == 0)
        status = load_probe(work, archive);
    else if (n_files == 1 && is_forest)
        status = load_rows(work, archive, files[0]);
    else
        status = load_tensors(work, archive, files, n_files);
    if (status != CLI_DONE)
        return status;
    if (is_forest && work->tensors) {
        work->rows = work->tensors[0];
        work->row_type = FM_F64;
    }
    if (work->rows)
        work->sizes[0] = (int64_t)work->batch;
    return work->batch > 0 ? CLI_DONE : cli_fail("there are no rows to time");
}

void workload_release(struct workload *work)
{
    free(work->row_copy);
    free(work->probe.tensors);
    tensor_files_release(&work->tensor_files);
}
