/* What the lowering of one ONNX node works with. The builder's first error sticks and later calls
 * return a scalar, so a lowering tests tensor_ok() only before it relies on a shape. */
#ifndef PACK_READERS_ONNX_LOWER_H
#define PACK_READERS_ONNX_LOWER_H

#include "pack/readers/onnx/table.h"
#include "pack/readers/onnx_file/decode.h"
#include "pack/signature.h"
#include "pack/tensor/builder.h"

enum {
    ONNX_MAX_GRAPH_DEPTH = 32, /* of subgraphs and function calls together */
    ONNX_MAX_TABLE = 1 << 24,  /* entries of a table that a lowering makes */
    ONNX_ANY = 1 << 20,        /* as a count of inputs */
};

struct ints {
    size_t count;
    const int64_t *at;
};

/* What a name stands for. */
struct operand {
    struct value *tensor;        /* NULL for a sequence, or an omitted input */
    const struct labels *labels; /* a tensor of strings holds positions in this list */
    bool is_sequence;            /* whose length is known at pack time */
    size_t n_items;
    struct value **items;
};

struct scope {
    struct onnx_table names; /* to struct operand */
    const struct scope *outer;
    const Onnx__FunctionProto *function; /* the one being inlined, with its call; or NULL */
    const Onnx__NodeProto *caller;
    const char *place; /* of the node that holds this graph */
    int depth;
};

struct onnx_reader {
    const struct source *source;
    const Onnx__ModelProto *model;
    struct builder *b;
    /* Weights and forests by their message, kept from build to build; and scaled.h's facts. */
    struct onnx_table decoded;
    size_t n_nodes;
    struct labels classes;
    bool raw_scores; /* a classifier gave scores that are not probabilities */
};

struct call {
    struct onnx_reader *reader;
    struct builder *b;
    const struct scope *scope;
    const Onnx__NodeProto *node;
    const char *place;
    int64_t opset;
    int variant; /* from the op's row */
    /* These have room for any input and output of the op. An omitted input is NULL. */
    struct value **in, **out;
    struct operand *operands, *results; /* the same, for the few ops that see more than tensors */
};

enum {
    IN_FLOAT32 = 1,   /* it has many steps, so 16-bit floats are widened for all of them */
    MOVES_LABELS = 2, /* it only moves the elements of input 0, which may be strings */
    ANY_OPERANDS = 4, /* it takes sequences and strings */
};

struct onnx_op {
    const char *name;
    void (*lower)(struct call *c);
    int min_inputs, max_inputs;
    const char *attributes; /* all that it knows, between spaces: any other is refused */
    unsigned flags;
    int variant;
};

/* Each file of ops/ has a table, which ends with a row of zeros. */
extern const struct onnx_op onnx_attention_ops[], onnx_control_ops[], onnx_elementwise_ops[],
    onnx_generator_ops[], onnx_indexing_ops[], onnx_loss_ops[], onnx_normalization_ops[],
    onnx_product_ops[], onnx_quantization_ops[], onnx_recurrent_ops[], onnx_reduction_ops[],
    onnx_resize_ops[], onnx_sampling_ops[], onnx_sequence_ops[], onnx_shape_ops[],
    onnx_slicing_ops[], onnx_window_ops[], onnx_ml_feature_ops[], onnx_ml_model_ops[],
    onnx_signal_ops[], onnx_fused_ops[], onnx_fused_attention_ops[], onnx_fused_quantization_ops[];

/* ---- catalogue.c. What is not found is NULL. ---- */

struct onnx_domain {
    const char *name;
    int newest_opset;
    const struct onnx_op *const *tables;
};

const struct onnx_domain *onnx_find_domain(const Onnx__NodeProto *node);
const struct onnx_op *onnx_find_op(const Onnx__NodeProto *node);
const Onnx__FunctionProto *onnx_find_function(struct onnx_reader *reader,
                                              const Onnx__NodeProto *node);
/* Refuses a node that is neither, and lists all such ops of the model. */
void onnx_refuse_op(struct call *c);

/* ---- lower.c: graphs ---- */

void onnx_bind(struct onnx_reader *reader, struct scope *scope, const char *name,
               struct operand operand);
const struct operand *onnx_find_name(const struct scope *scope, const char *name); /* or NULL */
/* With the graph's inputs bound in `scope`. Returns its outputs, or NULL after an error. */
struct operand *onnx_lower_graph(struct onnx_reader *reader, struct scope *scope,
                                 const Onnx__GraphProto *graph);
/* The graph in attribute `name`, which must have these numbers of inputs and outputs. */
struct operand *onnx_lower_subgraph(struct call *c, const char *name, size_t n_inputs,
                                    const struct operand *inputs, size_t n_outputs);

bool onnx_has_word(const char *words, const char *word);

/* ---- sizes.c ---- */

/* Unless it lists the op, refuses a bounded size that varies on any axis but the first. */
void onnx_check_sizes(struct call *c, bool elementwise);

/* ---- constants.c ---- */

struct operand onnx_constant(struct onnx_reader *reader, const Onnx__TensorProto *tensor);
struct operand onnx_sparse_constant(struct onnx_reader *reader,
                                    const Onnx__SparseTensorProto *proto);
struct operand onnx_strings(struct onnx_reader *reader, size_t count,
                            const ProtobufCBinaryData *texts);
/* A classifier's labels, which also become those of the model. */
struct operand onnx_classes(struct call *c, const char *ints_name);
void onnx_note_classes(struct call *c, struct ints numbers);
const void *onnx_recall(const struct onnx_reader *reader, const void *message);
void onnx_remember(struct onnx_reader *reader, const void *message, const void *decoded);
/* Makes the source's error, from a call outside the builder, the builder's. */
void onnx_adopt_error(struct onnx_reader *reader);

/* ---- call.c: a node's arguments. A bad one sets the error, and gives something harmless. ---- */

#define refuse(c, ...) ((void)tensor_fail((c)->b, __VA_ARGS__))

void *onnx_allocate(struct onnx_reader *reader, size_t count, size_t size); /* or NULL */
bool wants_output(const struct call *c, size_t i);
/* Integers of these two are within 32 bits, so that sums and products of them are safe. */
int64_t int_attribute(struct call *c, const char *name, int64_t absent);
struct dims ints_attribute(struct call *c, const char *name, struct dims absent);
/* Input i, or else the attribute that older opsets had for it (name may be NULL), or no numbers. */
struct dims dims_argument(struct call *c, size_t i, const char *name);
/* The position of a string attribute in the NULL-ended `choices`; 0 if it is absent. */
int choice_attribute(struct call *c, const char *name, const char *const *choices);
#define CHOICE(c, name, ...) choice_attribute(c, name, (const char *const[]){__VA_ARGS__, NULL})
fm_dtype dtype_attribute(struct call *c, const char *name, fm_dtype absent);
/* A float attribute as a scalar of x's type. */
struct value *scalar_attribute(struct call *c, const char *name, float absent, struct value *x);
/* A list of floats or integers, or a tensor; NULL if it is absent or empty. */
struct value *vector_attribute(struct call *c, const char *name);

/* Input i, which must be known at pack time. */
struct ints ints_argument(struct call *c, size_t i, const char *name);
/* The same two for sizes, which may vary: use the arithmetic of size.h on them. */
struct ints sizes_argument(struct call *c, size_t i, const char *name);
struct dims shape_argument(struct call *c, size_t i, const char *name);
struct onnx_doubles floats_argument(struct call *c, size_t i, const char *name);
int64_t int_argument(struct call *c, size_t i, const char *name, int64_t absent);

int checked_axis(struct call *c, int64_t axis, int rank); /* counted from the end if negative */
struct dims checked_axes(struct call *c, struct dims axes, int rank); /* and distinct */
int axis_attribute(struct call *c, int64_t absent);                   /* "axis", of input 0 */
bool check_rank(struct call *c, const struct value *x, int least, int most);

#endif
