/* Where an archive's bytes are, and the two ways to bring them into memory. */
#ifndef DISPATCH_LOADER_STORAGE_H
#define DISPATCH_LOADER_STORAGE_H

#include "dispatch/loader/system.h"

struct storage {
    fmi_file file;              /* or NO_FILE */
    const unsigned char *bytes; /* the whole archive, or NULL if it is only in the file */
    uint64_t size;
    bool host_has_v3; /* members may be hashed with AVX2 */
};

bool fmi_within(uint64_t offset, uint64_t size, uint64_t total);
/* FM_ERR_DAMAGED if the archive ends too early. */
fm_status fmi_read(const struct storage *storage, uint64_t offset, size_t size, void *into,
                   fm_error *error);
/* Maps bytes for reading. A snapshot is a private copy. Without a file, either mode gives one. */
fm_status fmi_map(const struct storage *storage, uint64_t offset, size_t size, fm_map_mode mode,
                  struct mapping *mapping, fm_error *error);
/* Maps bytes for running. If the system refuses *mode, tries the other and stores that. */
fm_status fmi_map_code(const struct storage *storage, uint64_t offset, size_t size,
                       fm_map_mode *mode, struct mapping *mapping, fm_error *error);

#endif
