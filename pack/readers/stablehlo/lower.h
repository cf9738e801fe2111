/* From the syntax tree to the tensor IR. Calls are inlined, and tuples and tokens become flat
 * lists of tensors. Errors stick in the builder, so a rule need not test each step. */
#ifndef PACK_READERS_STABLEHLO_LOWER_H
#define PACK_READERS_STABLEHLO_LOWER_H

#include "pack/readers/stablehlo/literal.h"
#include "pack/tensor/builder.h"

struct hlo_values {
    size_t count;
    struct value **at;
};

struct hlo_lowering {
    const struct hlo_module *module;
    struct arena *arena;
    struct builder *b;
    int64_t batch; /* the size of batch_name */

    /* By slot. No function is active twice, so one array serves all. */
    struct hlo_meaning {
        struct hlo_values values;
        const struct hlo_type *type;
        const struct hlo_op *op;    /* NULL for an argument */
        struct hlo_literal literal; /* a constant's, kept from one build to the next */
    } *slots;
    struct hlo_step *step; /* the innermost */
    const struct hlo_op
        *unsupported; /* the op that the builder's error is about, if it has no rule */
    unsigned depth;
    bool in_combiner; /* in a function of scalars, which may not branch */
    size_t n_ops;
};

/* One op being lowered. A rule reads x and fills y. */
struct hlo_step {
    struct hlo_lowering *lowering;
    struct builder *b;
    const struct hlo_op *op;
    struct hlo_step *outer;
    const struct hlo_region *inlined; /* the function that it calls, while it does */
    const char *place;
    int detail; /* the rule's */
    size_t n_x, n_y;
    struct value **x, **y;
};

enum { HLO_ANY = -1 };

struct hlo_rule {
    const char *name; /* of an op, or a custom call's target; NULL ends a table */
    void (*lower)(struct hlo_step *step);
    int n_operands, n_results, n_regions; /* or HLO_ANY */
    int detail;
};

extern const struct hlo_rule hlo_elementwise_rules[], hlo_shape_rules[], hlo_region_rules[],
    hlo_network_rules[], hlo_linalg_rules[], hlo_random_rules[], hlo_exact_rules[];

/* code(x, number), where the number has x's dtype. */
static inline struct value *with_number(struct builder *b, enum opcode code, struct value *x,
                                        uint64_t number)
{
    return tensor_binary(b, code, x, tensor_int(b, x->type.dtype, (int64_t)number));
}

/* lower.c */
/* Lowers the region's ops in place, and returns the operands of its return. */
struct hlo_values hlo_inline(struct hlo_lowering *lowering, const struct hlo_region *region,
                             struct hlo_values arguments);
/* The same for the step's own results. Its operands are the arguments, if the region takes any. */
void hlo_continue_in(struct hlo_step *step, const struct hlo_region *region);
/* The body of the function that an attribute names, or NULL after an error. */
const struct hlo_region *hlo_callee(struct hlo_step *step, const struct hlo_attribute *symbol);
/* Applies the rule of that name, if there is one. */
bool hlo_apply(struct hlo_step *step, struct hlo_text name);
void hlo_apply_rule(struct hlo_step *step, const struct hlo_rule *rule);
/* Refuses a type that we cannot compute with. */
bool hlo_check_type(struct builder *b, const struct hlo_type *type);
size_t hlo_count_tensors(const struct hlo_type *type);
/* Room for `count` values. After an error, count is 0. */
struct hlo_values hlo_new_values(struct hlo_lowering *lowering, size_t count);

/* operands.c. A list that is absent is empty. */
const struct hlo_attribute *hlo_attribute(const struct hlo_step *step, const char *name);
int64_t hlo_integer(struct hlo_step *step, const char *name);
int64_t hlo_integer_or(struct hlo_step *step, const char *name, int64_t absent);
struct dims hlo_dims(struct hlo_step *step, const char *name);
/* The position in `words`, which ends in NULL, of the attribute's word. */
int hlo_choice(struct hlo_step *step, const char *name, const char *const *words);
/* Sets the window's padding from `pairs`, or if that is NULL from the attribute `padding`. */
void hlo_padding(struct hlo_step *step, struct value *pairs, struct window *window);
/* The sizes in an operand that must be known at pack time. They may vary: see size.h. */
struct dims hlo_known(struct hlo_step *step, struct value *x);
/* The declared type of the step's result `index`, which must be a tensor. */
struct type hlo_result_type(struct hlo_step *step, size_t index);
struct type hlo_tensor_type(struct builder *b, const struct hlo_type *type);
/* Whether `axis` is one of x's. If not, it is an error. */
bool hlo_check_axis(struct hlo_step *step, const struct value *x, int64_t axis);
bool hlo_check_counts(struct hlo_step *step, size_t n_operands, size_t n_results);

/* catalogue.c. The rules for an op on real numbers and for one that meets complex ones, or NULL. */
const struct hlo_rule *hlo_real_rule(struct hlo_text name);
const struct hlo_rule *hlo_complex_rule(struct hlo_text name);
struct hlo_op_name {
    char text[200];
};
struct hlo_op_name hlo_op_name(const struct hlo_op *op); /* of a custom call: "@target" */
/* Adds all the module's ops that have no rule to the refusal of one. */
void hlo_list_unsupported(const struct hlo_module *module, const struct hlo_op *refused,
                          struct error *error);

/* lower_elementwise.c */
enum comparison hlo_direction(struct hlo_step *step);

/* lower_shape.c */
void hlo_lower_constant(struct hlo_step *step);
struct indexing hlo_indexing(struct hlo_step *step, bool scatter);

/* custom_call.c */
void hlo_lower_custom_call(struct hlo_step *step);
void hlo_lower_identity(struct hlo_step *step);

#endif
