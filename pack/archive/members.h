/* The members that describe a program. Each result lives in the arena. */
#ifndef PACK_ARCHIVE_MEMBERS_H
#define PACK_ARCHIVE_MEMBERS_H

#include "pack/archive/writer.h"

bool encode_signature(const struct program *program, struct arena *arena, struct bytes *member,
                      struct error *error);
bool encode_manifest(const struct archive_contents *contents, struct arena *arena,
                     struct bytes *member, struct error *error);
bool encode_check(const struct archive_check *check, const struct signature *signature,
                  struct arena *arena, struct bytes *member, struct error *error);

#endif
