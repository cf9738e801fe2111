/* Gathers features of any type into the rows that a forest reads. */
#include "binding.h"
#include "fatmodel_element.h"

void fmb_gather_columns(const struct match *match, struct buffer *rows)
{
    size_t n_rows = (size_t)rows->info.shape[0], cell = 0;
    for (size_t row = 0; row < n_rows; row++)
        for (size_t column = 0; column < match->count; column++, cell++) {
            const struct buffer *feature = match->sources[column];
            double value = fm_element_value(feature->info.dtype, feature->values, (ptrdiff_t)row);
            if (rows->info.dtype == FM_F64)
                ((double *)rows->values)[cell] = value;
            else
                ((float *)rows->values)[cell] = (float)value;
        }
}
