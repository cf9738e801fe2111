#include "pack/check/tolerance.h"

#include <math.h>

#include "fatmodel_element.h"

#define LEAST_ATOL 1e-6
/* So that large answers in one column cannot excuse wrong ones in another. */
#define MOST_ATOL 1e-4

/* Of the finite values. Infinite if there are none, or all are 0. */
static double mean_magnitude(struct bytes floats)
{
    double sum = 0, count = 0;
    for (size_t i = 0; i < floats.size / sizeof(float); i++) {
        double value = fm_element_value(FM_F32, floats.data, (ptrdiff_t)i);
        sum += isfinite(value) ? fabs(value) : 0;
        count += isfinite(value) ? 1 : 0;
    }
    return sum > 0 ? sum / count : INFINITY;
}

/* An answer near 0 is a sum of terms as large as its neighbours, and has their rounding error. A
 * check has one tolerance, so the output with the smallest values sets it. */
double usual_atol(const struct signature *signature, const struct probe *probe, double rtol)
{
    double scale = INFINITY;
    for (size_t i = 0; i < signature->n_outputs; i++)
        if (signature->outputs[i].dtype == FM_F32)
            scale = fmin(scale, mean_magnitude(probe->outputs[i]));
    return isfinite(scale) ? fmax(LEAST_ATOL, fmin(rtol, MOST_ATOL) * fmin(scale, 1)) : LEAST_ATOL;
}
