/* A value's bucket, for BUCKET_LANES values at a time. The planner fills a binner's tables with the
 * same function that the kernels use to read them, so the two cannot round differently. */
#include <stdint.h>

#include "variants/vectors.h"

typedef VECTOR(double, BUCKET_LANES) bucket_doubles;
typedef VECTOR(float, BUCKET_LANES) bucket_floats;
typedef VECTOR(int32_t, BUCKET_LANES) bucket_ints;

/* `offset` is x - origin, and the other arguments are the fields of struct binner. A positive
 * float's bits grow with it, so the high bits of the clamped value number the buckets in order.
 * The last two are pointers so that they are loaded late, which spares registers on SSE. */
INLINE bucket_ints find_buckets(bucket_doubles offset, bucket_floats floor, bucket_floats ceiling,
                                const bucket_ints *shift, const bucket_ints *nan_bucket)
{
    bucket_floats place = __builtin_convertvector(offset, bucket_floats) + floor;
    bucket_ints is_nan = NAN_LANES(place), above = place > floor;
    place = (bucket_floats)(((bucket_ints)place & above) | ((bucket_ints)floor & ~above));
    bucket_ints below = place < ceiling;
    bucket_ints bits = ((bucket_ints)place & below) | ((bucket_ints)ceiling & ~below);
    return (bits - (bucket_ints)floor) >> *shift | (is_nan & *nan_bucket);
}
