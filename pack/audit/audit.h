/* Proves that a linked variant needs nothing but the features that the loader checks for it. */
#ifndef PACK_AUDIT_AUDIT_H
#define PACK_AUDIT_AUDIT_H

#include "fatmodel_abi.h"
#include "pack/base/bytes.h"
#include "pack/base/error.h"
#include "variants/target.h"

struct findings {
    uint64_t entries[FM_N_ENTRIES]; /* offsets in the file; 0 if there is no such entry */
    /* An instruction uses what other systems keep for themselves: x18, a segment, or memory below
     * the stack pointer. Only assembly in a user's LLVM IR does. */
    bool needs_linux;
    size_t offset; /* of the instruction being decoded, in its section */
};

/* `code` is an 8-byte aligned ELF file from the linker. Refuses an instruction beyond the variant,
 * an import, a relocation, and any segment but one that is read-only and lies as in the file. */
bool audit_variant(const struct variant *variant, struct bytes code, struct findings *found,
                   struct error *error);

/* The instructions alone, of one section of a relocatable ELF object. */
bool audit_section(const struct variant *variant, struct bytes object, const char *name,
                   struct error *error);

/* Each decodes a run of instructions. On failure found->offset is where the refused one starts. */
bool audit_x86(const struct variant *variant, struct bytes text, struct findings *found,
               struct error *error);
bool audit_arm(const struct variant *variant, struct bytes text, struct findings *found,
               struct error *error);

#endif
