/* Starts a block's totals, and turns them into raw scores or predictions. */
#include "variants/forest/kernels.h"
#include "variants/forest/transform_kind.h"
#include "variants/math/exp.h"
#include "variants/math/log.h"

#define SUM float
#define TYPED(name) name##_float
#define EXP fm_expf_inline
#define LOG1P fm_log1pf_inline
#include "variants/forest/totals_template.h"

#define SUM double
#define TYPED(name) name##_double
#define EXP fm_exp_inline
#define LOG1P fm_log1p_inline
#include "variants/forest/totals_template.h"

double transform_lone_total(const struct forest_tables *tables, double total)
{
    return sums_in_float(tables) ? transform_lone_float(tables, (float)total)
                                 : transform_lone_double(tables, total);
}

void start_totals(const struct block *block, const double *margins)
{
    if (sums_in_float(block->tables))
        start_float(block);
    else
        start_double(block);
    if (!margins || !can(block->tables, CAN_START_AT_MARGIN))
        return;
    if (sums_in_float(block->tables))
        apply_margins_float(block, margins, false);
    else
        apply_margins_double(block, margins, false);
}

double *finish_totals(const struct block *block, const double *margins, bool raw, double *out)
{
    return sums_in_float(block->tables) ? finish_float(block, margins, raw, out)
                                        : finish_double(block, margins, raw, out);
}
