/* From --target, --cpu and --features to the machines that an exported object holds code for. */
#ifndef PACK_EXPORT_TARGETS_H
#define PACK_EXPORT_TARGETS_H

#include <stdio.h>

#include "pack/base/arena.h"
#include "pack/base/error.h"
#include "variants/target.h"

struct export_machine {
    struct target target;
    /* The best variant whose features the machine has, or NULL on 32-bit Arm. */
    const struct variant *level;
    bool is_exactly_level; /* so that the audit applies */
};

struct export_system {
    const char *name; /* as --list-targets prints it */
    bool is_mach_o, is_microcontroller;
    size_t n_machines; /* the first runs everywhere, and a later one is preferred */
    struct export_machine machines[8 * sizeof(variant_set)];
};

struct export_choice {
    const char *triple, *cpu, *features; /* the last two may be NULL */
};

void list_export_targets(FILE *out);

/* Refuses an unknown name with near ones. The system's strings live in the arena. */
bool resolve_system(const struct export_choice *choice, FILE *notes, struct arena *arena,
                    struct export_system *system, struct error *error);

#endif
