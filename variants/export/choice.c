/* Chooses a variant on first use, by the loader's rules but without libc. */
#include "variants/cpu_features.h"
#include "variants/export/model.h"

static __attribute__((noinline)) const struct export_variant *best_variant(void)
{
    const uint64_t features = read_linux_features();
    const struct export_variant *best = &fm_export_variants[fm_export_facts.n_variants - 1];
    while (best > fm_export_variants && best->needs & ~features)
        best--;
    return best;
}

const struct export_variant *export_choice(void)
{
    if (fm_export_facts.n_variants == 1)
        return fm_export_variants;
    /* Threads that race here all store the same pointer to constant data. */
    static const struct export_variant *chosen;
    const struct export_variant *variant = __atomic_load_n(&chosen, __ATOMIC_RELAXED);
    if (!variant) {
        variant = best_variant();
        __atomic_store_n(&chosen, variant, __ATOMIC_RELAXED);
    }
    return variant;
}

const char *fm_export_variant(void)
{
    return export_choice()->name;
}
