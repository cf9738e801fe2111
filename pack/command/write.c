#include "pack/command/write.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "dispatch/support/folder.h"
#include "dispatch/support/output_file.h"

bool can_write_products(const char *folder, const struct product *products, size_t count,
                        struct error *error)
{
    fm_error cause = {.size = sizeof cause};
    bool can = !folder || folder_can_be_used(folder, &cause);
    bool is_missing = folder && access(folder, F_OK) != 0;
    for (size_t i = 0; can && !is_missing && i < count; i++)
        can = output_can_open(products[i].path, OUTPUT_COMPILED, &cause);
    return can || fail(error, "%s", cause.message);
}

static bool write_product(struct output_file *file, const struct product *product, fm_error *cause)
{
    if (!output_open(file, product->path, OUTPUT_COMPILED, cause))
        return false;
    fwrite(product->bytes.data, 1, product->bytes.size, file->stream);
    return output_finish(file, cause);
}

bool write_products(const char *folder, const struct product *products, size_t count,
                    struct arena *arena, struct error *error)
{
    struct output_file *files = arena_array(arena, count, sizeof *files);
    if (!files)
        return fail_memory(error);
    /* If what --print-ir printed is lost, the command fails, and so must replace nothing. */
    if (!flush_stdout(error))
        return false;
    fm_error cause = {.size = sizeof cause};
    bool written = !folder || folder_make(folder, &cause);
    for (size_t i = 0; written && i < count; i++)
        written = write_product(&files[i], &products[i], &cause);
    written = written && output_publish(files, count, &cause);
    for (size_t i = 0; i < count; i++)
        output_release(&files[i]);
    return written || fail(error, "%s", cause.message);
}

bool flush_stdout(struct error *error)
{
    return (!fflush(stdout) && !ferror(stdout)) ||
           fail(error, "cannot write to standard output: %s", strerror(errno));
}
