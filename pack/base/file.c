#include "pack/base/file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HEAD_BYTES = 4096 };

static bool fail_size(struct file_limit limit, struct error *error)
{
    size_t mebibytes = (limit.bytes + 1) >> 20; /* protobuf's limit is a byte short of 2 GiB */
    bool large = mebibytes >= 1024;
    return fail(error, "the file is larger than the limit of %zu %s%s",
                large ? mebibytes >> 10 : mebibytes, large ? "GiB" : "MiB",
                limit.advice ? limit.advice : "");
}

/* A pipe does not tell its size. If it is past the limit, more memory would not have helped. */
static bool fail_without_room(FILE *file, size_t n_read, struct file_limit limit,
                              struct error *error)
{
    char ignored[HEAD_BYTES];
    while (n_read <= limit.bytes && !feof(file) && !ferror(file))
        n_read += fread(ignored, 1, sizeof ignored, file);
    return n_read > limit.bytes ? fail_size(limit, error) : fail_memory(error);
}

/* `bytes` holds what has been read so far. */
static bool read_rest(FILE *file, struct file_limit limit, struct arena *arena, struct bytes *bytes,
                      struct error *error)
{
    struct stat status;
    if (fstat(fileno(file), &status))
        return fail(error, "%s", strerror(errno));
    size_t least = (size_t)status.st_size > bytes->size ? (size_t)status.st_size : bytes->size;
    for (size_t room = least + 1; least <= limit.bytes;
         room = 4 * room > limit.bytes ? limit.bytes + 1 : 4 * room) {
        unsigned char *data = arena_array(arena, room, 1);
        if (!data)
            return S_ISREG(status.st_mode) ? fail_memory(error)
                                           : fail_without_room(file, bytes->size, limit, error);
        bytes->data = memcpy(data, bytes->data, bytes->size);
        least = bytes->size += fread(data + bytes->size, 1, room - bytes->size, file);
        if (bytes->size < room)
            return !ferror(file) || fail(error, "%s", strerror(errno));
    }
    return fail_size(limit, error);
}

bool read_file(const char *path, struct file_limit (*limit_of)(struct bytes head),
               struct arena *arena, struct bytes *bytes, struct error *error)
{
    unsigned char *head = arena_array(arena, HEAD_BYTES, 1);
    if (!head)
        return fail_memory(error);
    FILE *file = fopen(path, "rbe");
    if (!file)
        return fail(error, "%s", strerror(errno));
    *bytes = (struct bytes){head, fread(head, 1, HEAD_BYTES, file)};
    bool read = ferror(file) ? fail(error, "%s", strerror(errno))
                             : read_rest(file, limit_of(*bytes), arena, bytes, error);
    fclose(file);
    return read;
}

bool read_descriptor(int file, struct arena *arena, struct bytes *bytes)
{
    off_t size = lseek(file, 0, SEEK_END);
    unsigned char *data = size < 0 ? NULL : arena_array(arena, (size_t)size + 1, 1);
    *bytes = (struct bytes){data, (size_t)size};
    return data && pread(file, data, (size_t)size, 0) == size;
}
