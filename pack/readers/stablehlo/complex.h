/* A complex tensor is two real ones in a step's lists: its real part, then its imaginary part. The
 * program's own inputs and outputs hold the two along one more axis, as C and NumPy store them. */
#ifndef PACK_READERS_STABLEHLO_COMPLEX_H
#define PACK_READERS_STABLEHLO_COMPLEX_H

#include "pack/readers/common/fourier.h"
#include "pack/readers/stablehlo/lower.h"

/* For ops with a complex operand or result. Their counts are of real tensors. */
extern const struct hlo_rule hlo_complex_rules[], hlo_complex_math_rules[];

bool hlo_meets_complex(const struct hlo_step *step);
/* What the entry function has returned, with each complex tensor made one again. */
struct hlo_values hlo_join_results(struct hlo_lowering *lowering, const struct hlo_region *entry,
                                   struct hlo_values results);

static inline void hlo_set_pair(struct value **parts, struct pair z)
{
    parts[0] = z.re;
    parts[1] = z.im;
}

#endif
