/* What the forest kernels share. They build with clang only, once for each target. */
#ifndef VARIANTS_FOREST_KERNELS_H
#define VARIANTS_FOREST_KERNELS_H

#include <stddef.h>

#include "variants/entry/body.h"
#include "variants/forest/isa/primitives.h"
#include "variants/forest/layout.h"
#include "variants/vectors.h"

/* A step of the mask kernel keeps its name, for profiles. */
#define STEP __attribute__((noinline))
/* Inlined at pack time, so that the block of a lone row stays in registers. */
#define ROW_KERNEL __attribute__((always_inline))

/* Rows that are scored together. */
struct block {
    const struct forest_tables *tables;
    unsigned char *scratch;
    const char *rows;
    ptrdiff_t row_bytes, column_bytes;
    bool float_rows;
    size_t count;
    void *totals; /* in the type of the sums, at row * row_step + output * output_step */
    size_t row_step, output_step;
    double *leaf_ids; /* if not NULL, these are written and totals are not */
};

extern const uint32_t forest_abilities, forest_transforms;

INLINE bool can(const struct forest_tables *tables, uint32_t ability)
{
    return (forest_abilities & ability) && (tables->abilities & ability);
}

INLINE bool sums_in_float(const struct forest_tables *tables)
{
    return !(forest_abilities & CAN_SUM_DOUBLE) || can(tables, CAN_SUM_FLOAT);
}

INLINE size_t outputs_of(const struct forest_tables *tables)
{
    return forest_abilities & CAN_MANY_OUTPUTS ? tables->n_outputs : 1;
}

INLINE const void *table_at(const struct forest_tables *tables, uint32_t offset)
{
    return (const char *)tables + offset;
}

INLINE double read_value(const char *place, bool is_float)
{
    return is_float ? *(const float *)place : *(const double *)place;
}

/* Hides that a value is a comparison, which LLVM might turn into a branch that nothing predicts. */
INLINE size_t opaque(size_t value)
{
    __asm__("" : "+r"(value));
    return value;
}

INLINE size_t at_most(size_t value, size_t limit)
{
    return value < limit ? value : limit;
}

INLINE bool has_plain_leaves(const struct block *block)
{
    return !block->leaf_ids && !can(block->tables, CAN_VECTOR_LEAVES | CAN_SPECIAL_LEAVES);
}

INLINE struct block start_block(const struct forest_tables *tables, const struct fm_rows *rows,
                                unsigned flags, void *scratch)
{
    ptrdiff_t value_bytes = flags & FM_CALL_F32 ? sizeof(float) : sizeof(double);
    return (struct block){
        .tables = tables,
        .scratch = scratch,
        .rows = rows->values,
        .row_bytes = rows->row_stride * value_bytes,
        .column_bytes = rows->column_stride * value_bytes,
        .float_rows = flags & FM_CALL_F32,
    };
}

predict_body fm_forest_predict;

/* Makes the block's rows those of the derived features, which it leaves in scratch. */
STEP void derive_features(struct block *block);
/* Afterwards: NaN replaces the answers of rows that held no label where one belongs. */
void void_invalid_rows(const struct block *block, double *out, const double *end);

/* Each of these adds every tree to the totals of the block, or of one row. */
STEP void mask_block(const struct block *block);
ROW_KERNEL void reach_row(const struct block *block, size_t row);
ROW_KERNEL void scan_row(const struct block *block, size_t row); /* slow without HAS_BYTE_SHUFFLE */
ROW_KERNEL void walk_row(const struct block *block, size_t row);

/* From any walk_place down to the leaves' numbers: for each row in one tree, in place, or for
 * one row in several trees. */
STEP void walk_block(const struct block *block, uint32_t *leaves);
void walk_trees(const struct block *block, const char *row, const uint32_t *starts, size_t count,
                uint32_t *leaves);
/* The same for one row, in place, from the bins that the scan found. */
void walk_bins(const struct block *block, const uint8_t *bins, size_t count, uint32_t *leaves);

/* Writes each row's bin to bins[binner * BLOCK_ROWS + row], and 0 up to a multiple of 16 rows. */
STEP void bin_columns(const struct block *block, const struct binner *binners, size_t n_binners,
                      uint16_t *bins);
/* Writes byte i of each row's entry in a chunk of sets to columns[i * BLOCK_ROWS + row]. */
STEP void look_up_sets(const uint8_t *chunk, const uint16_t *bins, size_t count, uint8_t *columns);

/* Adds leaves of any kind: of consecutive trees to one row, or of one tree to every row. */
void add_any_row_leaves(const struct block *block, size_t row, size_t first_tree, size_t n_trees,
                        const uint32_t *leaves);
void add_tree_leaves(const struct block *block, size_t tree, const uint32_t *leaves);
/* The fast way for plain leaves of one output: exits[tree * BLOCK_ROWS + row] is a leaf. */
STEP void add_run(const struct block *block, size_t first_tree, struct run run,
                  const uint8_t *exits);

/* Overwrites the answers of the block's rows that are outside a domain. */
void check_domains(const struct block *block, double *out, size_t width);

double transform_lone_total(const struct forest_tables *tables, double total);
/* `margins` are the base margins of the block's rows, or NULL. */
void start_totals(const struct block *block, const double *margins);
/* Returns the end of what it wrote. */
double *finish_totals(const struct block *block, const double *margins, bool raw, double *out);

#endif
