/* The cost model and the limits of tiling.c. They affect speed and code size, never a result.
 *
 * A slot is the issue of one simple vector instruction, such as an addition or a load. The figures
 * are rough, and the measurements behind them are not recorded. To measure a count of slots, pack a
 * program that applies the op to a tensor that fits the first-level cache, time it with
 * `fatmodel bench`, and divide by the time of the same program with an addition. Weights and limits
 * have no measurement of their own: change one, and compare `make bench-tensors` and the time to
 * pack before and after. */
#ifndef PACK_TENSOR_EMIT_TILING_COSTS_H
#define PACK_TENSOR_EMIT_TILING_COSTS_H

/* ---- Slots ---- */

enum {
    MATH_SLOTS = 30,  /* a math function such as exp, a power, or a remainder of floats */
    DIVIDE_SLOTS = 8, /* a division or square root */
    /* Counts of x86's instructions in bytes.c: for a step of a byte dot by pairs and by widening,
     * and to widen a factor. */
    PAIRED_DOT_SLOTS = 3,
    WIDENED_DOT_SLOTS = 4,
    WIDENING_SLOTS = 2,
    /* Those that pass while a sum waits for its last step: cycles of latency times issues a cycle.
     * It is the number of independent sums from which more of them run no faster. */
    LATENCY_SLOTS = 10,
};
#define SCATTERED_LANE_SLOTS 1.5 /* a lane, to load elements that are not adjacent */
#define STEP_LOOP_SLOTS 0.5      /* a step of a reduction, for the loop's own count and branch */

/* ---- Weights, without a unit ---- */

/* Integers are divided lane by lane. One lane, with moving it out and in, costs this many scalar
 * divisions. */
#define LANE_DIVIDE_FACTOR 1.25
/* A last, partial vector takes several loads and stores: this share of a vector's cost more. */
#define RAGGED_END_SHARE 0.5
/* How many times cheaper than scalar code vectors must be. In an unrolled nest the elements are in
 * registers, and moving them into and out of vectors often costs what the vectors save. */
#define VECTOR_GAIN 1.1
#define UNROLLED_VECTOR_GAIN 2.5
/* The share of a load's slots that does not hide behind arithmetic. */
#define LOAD_SHARE 0.15
/* The same for the conversion of a factor that several sums share. */
#define CONVERSION_SHARE 0.3
/* The further share for a whole vector, which often comes from the second-level cache. It counts
 * PART_LINE_FACTOR times if the tile uses only part of each cache line. */
#define TRAFFIC_SHARE 0.3
#define PART_LINE_FACTOR 2
/* A second size of tile is more code, so it loses a tie. */
#define SECOND_TILE_FACTOR 1.01

/* ---- The target ---- */

enum {
    FEW_REGISTERS = 16,  /* vector registers up to AVX2 */
    MANY_REGISTERS = 32, /* in AVX-512 and AArch64 */
    /* For a broadcast factor, and for a product or some freedom in LLVM's scheduling. */
    SPARE_REGISTERS = 2,
};

/* ---- Limits, which trade speed against code size and the time to pack ---- */

enum {
    MAX_LANES = 32,            /* elements taken as one register, however narrow they are */
    FEWEST_UNROLLED_LANES = 8, /* the shortest axis that an unrolled nest puts in vectors */

    SMALL_WORK = 2048, /* in nest_work(): a reduction with less is not tiled */
    MAX_COLUMNS = 8,   /* vectors in a tile, along its lanes */
    MAX_ROWS = 8,      /* a tile's extent along another axis */
    MAX_ROW_AXES = 2,  /* how many such axes it has */
    MAX_PARTIALS = 8,  /* registers that a tile carries, unless it is a dot */

    UNROLLED_OPS = 48, /* slots of arithmetic that a tiled reduction's loop is unrolled to */
    MAX_UNROLL = 8,    /* the same for other loops; also the most copies of a partly unrolled one */

    FEWEST_SOFT_STEPS = 3,        /* of an innermost loop, to repay a call of fm_soft_products() */
    FEWEST_TRANSPOSED_STEPS = 32, /* of a sum that is unrolled, with a rest, to transpose loads */

    /* Several vectors go through a chain of ops together if it has LONG_CHAIN slots, and the nest
     * has INTERLEAVED_WORK. Their number doubles while the axis divides evenly, or has room for
     * INTERLEAVED_TILES tiles of the doubled size. */
    LONG_CHAIN = 16,
    INTERLEAVED_WORK = SMALL_WORK / 8,
    INTERLEAVED_VECTORS = 4,
    INTERLEAVED_TILES = 4,

    /* Weights are prefetched from this size on, if a turn of the loop need fetch at most so many
     * cache lines. To measure the size, grow a dense layer until prefetching wins. */
    STREAMED_BYTES = 128 * 1024,
    MAX_PREFETCH_LINES = 2,

    /* An axis whose size varies is tiled as if it had this one, which most extents divide. */
    ASSUMED_SIZE = 192,
    ENOUGH_TILES = 8, /* along an axis, for threads to divide it evenly */
};

#endif
