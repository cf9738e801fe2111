/* The archive's index: reading it, and checking members against it. */
#ifndef DISPATCH_LOADER_INDEX_H
#define DISPATCH_LOADER_INDEX_H

#include "dispatch/loader/storage.h"
#include "fatmodel_archive.h"

/* Stores an index for free() whose records are all in bounds, and whose names all end. */
fm_status fmi_read_index(const struct storage *storage, struct fm_index_header **index,
                         fm_error *error);
const struct fm_index_member *fmi_member(const struct fm_index_header *index, size_t position);
const struct fm_index_variant *fmi_variant(const struct fm_index_header *index, size_t position);
/* These two give 0 for what an earlier format's record lacks. */
uint64_t fmi_entry_offset(const struct fm_index_header *index,
                          const struct fm_index_variant *variant, size_t entry);
uint64_t fmi_variant_flags(const struct fm_index_header *index,
                           const struct fm_index_variant *variant);
/* The first member of that kind, or NULL. */
const struct fm_index_member *fmi_find_member(const struct fm_index_header *index,
                                              fm_member_kind kind);
/* Checks a member's bytes, which are NULL if the archive ends before they do. The message says
 * whether the archive was cut, repacked or damaged. */
fm_status fmi_check_member(const struct storage *storage, const struct fm_index_header *index,
                           const struct fm_index_member *member, const void *bytes,
                           fm_error *error);

#endif
