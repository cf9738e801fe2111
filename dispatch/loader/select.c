/* Selection: a pure function of the index and a host. */
#include <stdio.h>
#include <string.h>

#include "dispatch/loader/host.h"
#include "dispatch/loader/model.h"
#include "dispatch/loader/status.h"

enum { LIST_SIZE = 300 };

static uint64_t lacks(const struct fm_index_variant *variant, const fm_host *host)
{
    return variant->needs & KNOWN_FEATURES & ~host->features;
}

fm_fit fmi_fit(const fm_model *model, const fm_host *host, size_t variant)
{
    const struct fm_index_variant *record = fmi_variant(model->index, variant);
    if (host->arch == FM_ARCH_OTHER || record->arch != host->arch)
        return FM_FIT_OTHER_ARCH;
    if (fmi_system_of(host) != FM_SYSTEM_LINUX &&
        !(fmi_variant_flags(model->index, record) & FM_VARIANT_ANY_SYSTEM))
        return FM_FIT_LINUX_ONLY;
    if (lacks(record, host))
        return FM_FIT_LACKS_FEATURES;
    if (record->needs & ~KNOWN_FEATURES || record->more_needs)
        return FM_FIT_UNKNOWN_NEED;
    return model->damaged >> variant & 1 ? FM_FIT_DAMAGED : FM_FITS;
}

size_t fm_n_variants(const fm_model *model)
{
    return model->index->n_variants;
}

fm_status fm_explain(const fm_model *model, const fm_host *host, size_t variant,
                     fm_variant_info *info)
{
    if (!fmi_has(host, features) || !fmi_has(info, lacks) || variant >= fm_n_variants(model))
        return FM_ERR_ARGUMENT;
    const struct fm_index_variant *record = fmi_variant(model->index, variant);
    info->name = record->name;
    info->arch = (fm_arch)record->arch;
    info->needs = record->needs;
    info->fit = fmi_fit(model, host, variant);
    info->lacks = lacks(record, host);
    return FM_OK;
}

/* Says why a variant that does not fit is refused. */
static fm_status refuse(const fm_model *model, const fm_host *host, size_t variant,
                        const char *opening, fm_error *error)
{
    const struct fm_index_variant *record = fmi_variant(model->index, variant);
    char features[LIST_SIZE];
    switch (fmi_fit(model, host, variant)) {
    case FM_FIT_OTHER_ARCH:
        return fm_fail(error, FM_ERR_NO_VARIANT, "%s%s is for %s, and this host is %s", opening,
                       record->name, fm_arch_name((fm_arch)record->arch), fm_arch_name(host->arch));
    case FM_FIT_LACKS_FEATURES:
        fmi_name_features(lacks(record, host), features, sizeof features);
        return fm_fail(error, FM_ERR_NO_VARIANT, "%s%s needs features that this host lacks: %s",
                       opening, record->name, features);
    case FM_FIT_LINUX_ONLY:
        return fm_fail(
            error, FM_ERR_NO_VARIANT, "%s%s runs on Linux only: %s", opening, record->name,
            model->index->format_version < 2 ? "the archive has format 1, so pack the model again"
                                             : "its assembly breaks the rules of other systems");
    case FM_FIT_UNKNOWN_NEED:
        return fm_fail(error, FM_ERR_NO_VARIANT, "%s%s" UNKNOWN_NEED, opening, record->name);
    default:
        return fm_fail(error, FM_ERR_DAMAGED, "%s%s is damaged or missing", opening, record->name);
    }
}

static fm_status refuse_absent(const fm_model *model, const char *wanted, const char *name,
                               fm_error *error)
{
    char names[LIST_SIZE] = "none";
    size_t used = 0;
    for (size_t i = 0; i < fm_n_variants(model) && used < sizeof names; i++)
        used += (size_t)snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "",
                                 fmi_variant(model->index, i)->name);
    return fm_fail(error, FM_ERR_NO_VARIANT, "the archive has no variant %s '%.64s'; it has %s",
                   wanted, name, names);
}

static fm_status select_forced(const fm_model *model, const fm_host *host, const char *forced,
                               size_t *variant, fm_error *error)
{
    for (size_t i = 0; i < fm_n_variants(model); i++) {
        if (strcmp(fmi_variant(model->index, i)->name, forced) != 0)
            continue;
        if (fmi_fit(model, host, i) != FM_FITS)
            return refuse(model, host, i, "the forced variant ", error);
        *variant = i;
        return FM_OK;
    }
    return refuse_absent(model, "named", forced, error);
}

fm_status fm_select(const fm_model *model, const fm_host *host, const char *forced, size_t *variant,
                    fm_error *error)
{
    if (!fmi_has(host, features))
        return fm_fail(error, FM_ERR_ARGUMENT, "set host.size to sizeof host");
    if (forced)
        return select_forced(model, host, forced, variant, error);
    size_t baseline = SIZE_MAX;
    for (size_t i = fm_n_variants(model); i-- > 0;) {
        fm_fit fit = fmi_fit(model, host, i);
        if (fit == FM_FITS) {
            *variant = i;
            return FM_OK;
        }
        if (fit != FM_FIT_OTHER_ARCH)
            baseline = i;
    }
    if (host->arch == FM_ARCH_OTHER)
        return fm_fail(error, FM_ERR_NO_VARIANT, "this host is neither x86-64 nor 64-bit Arm");
    if (baseline != SIZE_MAX)
        return refuse(model, host, baseline, "no variant fits: even ", error);
    return refuse_absent(model, "for the architecture", fm_arch_name(host->arch), error);
}
