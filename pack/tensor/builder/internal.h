/* What the builder's files share, and what tensor_program() takes from it. */
#ifndef PACK_TENSOR_BUILDER_INTERNAL_H
#define PACK_TENSOR_BUILDER_INTERNAL_H

#include "pack/tensor/builder.h"
#include "pack/tensor/evaluate.h"

/* The largest size, stride or padding; sums and small multiples of these cannot overflow. */
#define TENSOR_MAX_SIZE (INT64_C(1) << 58)

struct value_list {
    struct value **values;
    size_t count, capacity;
};

struct name_list {
    const char **names;
    size_t count, capacity;
};

/* By slot. A tied one has turned out to be a formula in the others, which is then its size. */
struct symbols {
    int count;
    struct symbol {
        const char *name;
        int64_t least, most, size;
        bool tied;
    } at[SIZE_MAX_SYMBOLS];
};

struct builder {
    struct arena *arena;
    struct error *error;
    bool failed;
    const char *place;
    struct graph graph;
    struct region body, *region;
    size_t n_ops;
    struct value_list parameters[TENSOR_MAX_NESTING + 1]; /* of the open regions, by depth */
    struct value_list outputs;
    struct name_list input_names, output_names;
    struct evaluator evaluator;
    struct symbols symbols;
    bool has_new_tie; /* the build failed, but may succeed if begun with these symbols */
    struct value harmless;
    struct region harmless_region;
};

/* These checks return false once the builder has failed, so they can be chained. */
#define require(b, condition, ...)                                                                 \
    (!(b)->failed && ((condition) || (tensor_fail(b, __VA_ARGS__), false)))
bool check_values(struct builder *b, size_t count, struct value *const *values);
#define check_operands(b, ...)                                                                     \
    check_values(b, sizeof((struct value *[]){__VA_ARGS__}) / sizeof(struct value *),              \
                 (struct value *[]){__VA_ARGS__})
bool check_type(struct builder *b, struct type type);
bool check_same_type(struct builder *b, struct type expected, const struct value *x);
bool check_same_shapes(struct builder *b, size_t count, struct value *const *values);
bool check_axis(struct builder *b, int64_t axis, int rank);
bool check_axes(struct builder *b, const char *what, struct dims axes, int rank); /* distinct */
/* One number for each axis, from `least` up; an empty list is filled with `usual`. */
bool check_list(struct builder *b, const char *what, struct dims *list, int rank, int64_t least,
                int64_t usual);
/* A closed region, built here and not yet used. */
bool check_region(struct builder *b, const struct region *region, size_t n_parameters,
                  size_t n_results);
bool check_combiner(struct builder *b, const struct region *region, size_t count,
                    struct value *const *xs);

void *builder_array(struct builder *b, size_t count, size_t size);
void *builder_copy(struct builder *b, const void *item, size_t size);
struct value **builder_values(struct builder *b, size_t count);
/* Appends a copy of `op`, its arrays too, with results of these types. */
void add_op(struct builder *b, struct op op, const struct type *types, struct value **results);
struct value *add_simple_op(struct builder *b, struct op op, struct type type);
/* The results have the dtypes of the first operands. */
void add_op_with_shape(struct builder *b, struct op op, struct dims shape, struct value **results);
void fill_harmless(struct builder *b, size_t count, struct value **results);
/* Makes a closed region the current one again, to add to it. */
void reopen_region(struct builder *b, struct region *region);

struct index_map identity_map(int rank);
struct index_map compose_maps(const struct index_map *inner, struct index_map outer);
struct value *add_view(struct builder *b, struct value *x, struct index_map map, struct dims shape);
/* Appends an axis for each of `axes`, along which the window slides. It has been checked. */
struct value *add_windows(struct builder *b, struct value *x, struct value *padding,
                          struct window window, struct dims axes);
bool check_window(struct builder *b, struct window *window, int rank);

/* sizes.c. Tell it of sizes that differ before failing because of them. */
void note_mismatch(struct builder *b, int64_t x, int64_t y);
void note_mismatches(struct builder *b, struct dims x, struct dims y);
bool holds_sizes(const struct value *x);
struct value *fold_sizes(struct builder *b, const struct op *op, struct type type); /* or NULL */
/* Builds the branches that `index`, a size from 0 to count - 1, can choose. */
enum { MAX_SIZE_BRANCHES = 4 };
typedef struct value *size_branch(struct builder *b, int index, const void *context);
struct value *choose_by_size(struct builder *b, int64_t index, int count, size_branch *branch,
                             const void *context);

/* ramp.c: integers that are start + the sum of steps.at[i] * (their index along axis i). */
struct ramp {
    int64_t start;
    struct dims steps;
};
bool find_ramp(const struct value *x, struct ramp *ramp);
/* One position of the last axis, computed without the others, so that those can be dropped. */
struct value *column_alone(struct builder *b, struct value *x, int64_t column);
bool ramp_is_within(const struct ramp *ramp, struct dims space, int64_t low, int64_t high);

/* A long last axis is reduced as a tree, and the rest of it in plain order. Its length decides the
 * width, also when that varies, so that the bits are those of a program fixed at that length. */
enum { TREE_KINDS = 4 };
extern const int64_t tree_widths[TREE_KINDS]; /* 0 for no tree */
int64_t tree_kind(struct dims shape);         /* a size */
struct value *tree_part(struct builder *b, struct value *x, int64_t width);
struct value *tree_rest(struct builder *b, struct value *x, int64_t width);

struct value *to_factor(struct builder *b, struct value *x, fm_dtype dtype);
struct value *add_dot(struct builder *b, struct value *x, struct value *y,
                      struct reduction reduction);

/* bytes.c. A factor of a byte dot: what the dot reads in `bytes`, less `zero`, is its value. */
struct byte_factor {
    struct value *bytes;
    struct value *zero; /* i32 */
};
bool are_bytes(const struct value *x, const struct value *y);
struct byte_factor as_activations(struct builder *b, struct quantized q); /* u8 */
struct byte_factor as_weights(struct builder *b, struct quantized q);     /* i8 */
struct value *to_words(struct builder *b, struct value *bytes);
struct value *words_of_ones(struct builder *b, fm_dtype byte, struct dims shape);
/* Sums over the bytes that one result reads. All of these broadcast to the result's shape. */
struct byte_sums {
    struct value *products, *activations, *weights;
    int64_t count;
};
struct value *without_zero_points(struct builder *b, struct byte_sums sums,
                                  struct value *activations_zero, struct value *weights_zero);

#endif
