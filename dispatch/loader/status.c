#include "fatmodel.h"

const char *fm_version(void)
{
    return FM_VERSION;
}

const char *fm_status_text(fm_status status)
{
    static const char *const texts[] = {
        [FM_OK] = "no error",
        [FM_ERR_IO] = "the file cannot be read",
        [FM_ERR_FORMAT] = "not a fatmodel archive",
        [FM_ERR_VERSION] = "the archive needs a newer loader",
        [FM_ERR_DAMAGED] = "the archive is damaged",
        [FM_ERR_NO_VARIANT] = "no variant fits this host",
        [FM_ERR_MAP] = "the system refuses to map code",
        [FM_ERR_MEMORY] = "out of memory",
        [FM_ERR_ARGUMENT] = "invalid argument",
        [FM_ERR_SCRATCH] = "scratch is too small or not aligned to 64 bytes",
        [FM_ERR_UNSUPPORTED] = "this model does not offer that call or flag",
    };
    return (size_t)status < sizeof texts / sizeof *texts ? texts[status] : "unknown status";
}
