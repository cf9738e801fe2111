/* What the command line adds to an archive's metadata. */
#ifndef PACK_COMMAND_PROVENANCE_H
#define PACK_COMMAND_PROVENANCE_H

#include "pack/command/request.h"

/* An error of these two is one of usage. The second takes KEY=VALUE. */
bool add_user_entry(const char *key, const char *value, struct request *request);
bool parse_meta(char *text, struct request *request);

/* Adds the packer's keys and the user's to what the reader noted, and gives all to the program. */
bool add_provenance(const struct request *request, struct program *program);

#endif
