#include "pack/export/targets.h"

#include <string.h>

#include "pack/export/processors.h"

/* 32-bit Arm's vector units flush subnormal numbers to zero, so they would give other bits. */
#define NO_VECTORS "-neon,-mve,-mve.fp"
#define ARMV7_FEATURES "+vfp3d16,-d32"
#define ARMV7_CPUS "cortex-a cortex-x neoverse krait kryo exynos"

/* With a sign added to each name, they still fit a struct feature_string. */
enum { MAX_FEATURES_LENGTH = sizeof(struct feature_string) / 2 };

static const struct row {
    const char *name, *triple;
    enum target_arch arch;
    const char *cpu, *features; /* for when there is no --cpu; a NULL cpu means every variant */
    const char *cpu_prefixes;   /* where LLVM's list also holds cores that the triple excludes */
} rows[] = {
    // clang-format off
    {"x86_64-linux-gnu", "x86_64-unknown-linux-gnu", TARGET_X86_64, NULL, "", NULL},
    {"aarch64-linux-gnu", "aarch64-unknown-linux-gnu", TARGET_AARCH64, NULL, "", NULL},
    {"armv6-linux-gnueabihf", "armv6-unknown-linux-gnueabihf", TARGET_ARM32,
     "arm1176jzf-s", "+strict-align", "arm1136jf arm1176jzf mpcore cortex-a"},
    {"armv7-linux-gnueabihf", "armv7-unknown-linux-gnueabihf", TARGET_ARM32,
     "generic", ARMV7_FEATURES, ARMV7_CPUS},
    {"aarch64-linux-android", "aarch64-unknown-linux-android21", TARGET_AARCH64,
     "armv8", "", NULL},
    {"armv7-linux-androideabi", "armv7-unknown-linux-androideabi21", TARGET_ARM32,
     "generic", ARMV7_FEATURES, ARMV7_CPUS},
    {"arm64-apple-ios", "arm64-apple-ios12.0.0", TARGET_AARCH64, "apple-a7", "", NULL},
    {"arm64-apple-macos", "arm64-apple-macosx11.0.0", TARGET_AARCH64, "apple-m1", "", NULL},
    {"thumbv7em-none-eabihf", "thumbv7em-unknown-none-eabihf", TARGET_ARM32,
     "cortex-m4", "", "cortex-m4 cortex-m7 cortex-m33 cortex-m35 cortex-m5 cortex-m8"},
    // clang-format on
};
enum { N_ROWS = sizeof rows / sizeof *rows };

void list_export_targets(FILE *out)
{
    for (size_t i = 0; i < N_ROWS; i++)
        fprintf(out, "%s\n", rows[i].name);
}

/* Rust and clang call Apple's systems otherwise. */
static const char *our_spelling(const char *triple)
{
    if (!strcasecmp(triple, "aarch64-apple-darwin") || !strcasecmp(triple, "arm64-apple-darwin"))
        return "arm64-apple-macos";
    return strcasecmp(triple, "aarch64-apple-ios") ? triple : "arm64-apple-ios";
}

static const struct row *find_row(const char *triple, struct error *error)
{
    /* Compilers write a vendor into Linux's triples, where it means nothing. */
    char plain[128];
    const char *vendor = strcasestr(triple, "-unknown-");
    vendor = vendor ? vendor : strcasestr(triple, "-pc-");
    if (vendor)
        snprintf(plain, sizeof plain, "%.*s%s", (int)(vendor - triple), triple,
                 strchr(vendor + 1, '-'));
    const char *known[N_ROWS];
    for (size_t i = 0; i < N_ROWS; i++)
        known[i] = rows[i].name;
    const char *name =
        names_find(&(struct names){N_ROWS, N_ROWS, known}, vendor ? plain : our_spelling(triple),
                   "target", "--list-targets prints the targets", error);
    for (size_t i = 0; i < N_ROWS; i++)
        if (rows[i].name == name)
            return &rows[i];
    return NULL;
}

static bool has_one_of_prefixes(const char *name, const char *prefixes)
{
    for (size_t length; *prefixes; prefixes += length + (prefixes[length] == ' ')) {
        length = strcspn(prefixes, " ");
        if (!strncmp(name, prefixes, length))
            return true;
    }
    return false;
}

struct lookup {
    const struct row *row;
    struct names cpus, features;
    const char *advice;
    FILE *notes;
    struct arena *arena;
    struct error *error;
};

static bool load_names(struct lookup *lookup)
{
    const struct row *row = lookup->row;
    struct names *cpus = &lookup->cpus;
    if (!llvm_names(row->triple, lookup->arena, cpus, &lookup->features, lookup->error))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < cpus->count; i++)
        if (!row->cpu_prefixes || has_one_of_prefixes(cpus->at[i], row->cpu_prefixes))
            cpus->at[kept++] = cpus->at[i];
    cpus->count = kept;
    for (size_t i = 0; i < variant_count(); i++)
        if (variant_at(i)->arch == row->arch && strcmp(variant_at(i)->target.name, "x86-64") != 0 &&
            !names_add(cpus, variant_at(i)->target.name, lookup->arena))
            return fail_memory(lookup->error);
    lookup->advice =
        arena_format(lookup->arena, "`llc-19 -mtriple=%s -mcpu=help` lists the names", row->name);
    return lookup->advice || fail_memory(lookup->error);
}

/* Appends the user's features, each with its sign, to the target's. */
static bool add_features(const struct lookup *lookup, const char *given, struct target *target)
{
    char *rest, *words = arena_string(lookup->arena, given, strlen(given));
    if (!words)
        return fail_memory(lookup->error);
    for (char *word = strtok_r(words, ", ", &rest); word; word = strtok_r(NULL, ", ", &rest)) {
        char sign = *word == '-' ? '-' : '+';
        const char *name = names_find(&lookup->features, word + (*word == sign), "feature",
                                      lookup->advice, lookup->error);
        if (!name)
            return false;
        if (sign == '+' && !strcmp(name, "soft-float"))
            return fail(lookup->error, "+soft-float would change how %s passes arguments",
                        lookup->row->name);
        if (sign == '+' && lookup->row->arch == TARGET_ARM32 && lookup->notes &&
            has_one_of_prefixes(name, "neon mve"))
            fprintf(lookup->notes,
                    "fatmodel: %s is left unused, as it flushes subnormal numbers "
                    "and so would give other bits\n",
                    name);
        target->features = arena_format(lookup->arena, "%s,%c%s", target->features, sign, name);
        if (!target->features)
            return fail_memory(lookup->error);
    }
    return true;
}

static struct export_machine machine_of_variant(const struct row *row,
                                                const struct variant *variant)
{
    struct export_machine machine = {variant->target, variant, true};
    machine.target.triple = row->triple;
    return machine;
}

static bool complete_arm32(const struct lookup *lookup, struct target *target)
{
    target->features = arena_format(lookup->arena, "%s," NO_VECTORS, target->features);
    target->kernels = "arm32";
    target->pointer_bytes = 4;
    target->has_fma = !strncmp(target->cpu, "cortex-m", strlen("cortex-m"));
    return target->features || fail_memory(lookup->error);
}

static bool resolve_machine(struct lookup *lookup, const struct export_choice *choice,
                            struct export_machine *machine)
{
    const struct row *row = lookup->row;
    const char *cpu =
        row->cpu ? row->cpu
                 : variant_at((size_t)__builtin_ctz(variants_of_arch(row->arch)))->target.name;
    if ((choice->cpu || choice->features) && !load_names(lookup))
        return false;
    if (choice->cpu &&
        !(cpu = names_find(&lookup->cpus, choice->cpu, "processor", lookup->advice, lookup->error)))
        return false;
    if (variant_find(cpu))
        *machine = machine_of_variant(row, variant_find(cpu));
    else
        *machine = (struct export_machine){.target = {cpu, row->triple, cpu,
                                                      .features = choice->cpu ? "" : row->features,
                                                      .pointer_bytes = 8}};
    struct target *target = &machine->target;
    if (choice->features && strlen(choice->features) > MAX_FEATURES_LENGTH)
        return fail(lookup->error, "--features may take %d letters", MAX_FEATURES_LENGTH);
    if (choice->features) {
        machine->is_exactly_level = false;
        if (!add_features(lookup, choice->features, target))
            return false;
    }
    if (row->arch == TARGET_ARM32)
        return complete_arm32(lookup, target);
    if (!machine->is_exactly_level && !(machine->level = level_of(target, lookup->error)))
        return fail_in(lookup->error, "%s: ", cpu);
    target->errata = strstr(row->triple, "-apple-") ? NULL : machine->level->target.errata;
    target->kernels = machine->level->target.kernels;
    target->vector_bytes = machine->level->target.vector_bytes;
    target->needs = machine->level->target.needs;
    target->has_fma = machine->level->target.has_fma;
    return true;
}

bool resolve_system(const struct export_choice *choice, FILE *notes, struct arena *arena,
                    struct export_system *system, struct error *error)
{
    const struct row *row = find_row(choice->triple, error);
    if (!row)
        return false;
    *system = (struct export_system){.name = row->name,
                                     .is_mach_o = strstr(row->triple, "-apple-"),
                                     .is_microcontroller = strstr(row->triple, "-none-")};
    if (row->cpu || choice->cpu || choice->features) {
        struct lookup lookup = {row, .notes = notes, .arena = arena, .error = error};
        system->n_machines = 1;
        return resolve_machine(&lookup, choice, system->machines) ||
               fail_in(error, "%s: ", row->name);
    }
    for (size_t i = 0; i < variant_count(); i++)
        if (variant_at(i)->arch == row->arch)
            system->machines[system->n_machines++] = machine_of_variant(row, variant_at(i));
    return true;
}
