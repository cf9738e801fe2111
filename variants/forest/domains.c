/* Rows for which the library raises an error. A call cannot fail, so their answers are NaN. */
#include "variants/forest/kernels.h"

INLINE bool is_outside(const double *range, size_t n_ranges, bool takes_nan, double x)
{
    for (size_t left = n_ranges; left > 1; left -= left / 2)
        range += opaque(range[left / 2 * 2] <= x) * (left / 2 * 2);
    return (x < range[0]) | (x > range[1]) | (!takes_nan & (x != x));
}

/* The usual column: doubles side by side, all within one range. */
INLINE bool are_all_within(const double *values, size_t count, const double *range, bool takes_nan)
{
    uint64_t outside = 0;
    for (size_t i = 0; i < count; i++)
        outside |= is_outside(range, 1, takes_nan, values[i]);
    return !outside;
}

void check_domains(const struct block *block, double *out, size_t width)
{
    const struct domain *domain = table_at(block->tables, block->tables->domains);
    bool are_dense = !block->float_rows && block->row_bytes == sizeof(double);
    for (size_t i = 0; i < block->tables->n_domains; i++, domain++) {
        const double *ranges = table_at(block->tables, domain->ranges);
        const char *place = block->rows + (ptrdiff_t)domain->feature * block->column_bytes;
        if (are_dense && domain->n_ranges == 1 &&
            are_all_within((const double *)place, block->count, ranges, domain->takes_nan))
            continue;
        for (size_t row = 0; row < block->count; row++, place += block->row_bytes)
            if (is_outside(ranges, domain->n_ranges, domain->takes_nan,
                           read_value(place, block->float_rows)))
                for (size_t k = 0; k < width; k++)
                    out[row * width + k] = __builtin_nan("");
    }
}
