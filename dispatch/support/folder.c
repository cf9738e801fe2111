#include "dispatch/support/folder.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fatmodel_error.h"

static bool refuse(const char *path, fm_error *error)
{
    fm_set_error(error, FM_ERR_IO, "cannot write into the folder %.400s: %s", path,
                 strerror(errno));
    return false;
}

/* Does `action` to the folder that holds `path`, which is missing. */
static bool in_parent(const char *path, bool (*action)(const char *))
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    const char *parent = dirname(copy);
    return *path && strcmp(parent, path) != 0 && action(parent);
}

static bool is_usable(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return errno == ENOENT && in_parent(path, is_usable);
    if (stat(path, &status) != 0)
        return false;
    errno = ENOTDIR;
    return S_ISDIR(status.st_mode) && access(path, W_OK | X_OK) == 0;
}

static bool make(const char *path)
{
    if (access(path, F_OK) == 0)
        return true;
    return errno == ENOENT && in_parent(path, make) && (mkdir(path, 0777) == 0 || errno == EEXIST);
}

bool folder_can_be_used(const char *path, fm_error *error)
{
    return is_usable(path) || refuse(path, error);
}

bool folder_make(const char *path, fm_error *error)
{
    return make(path) || refuse(path, error);
}
