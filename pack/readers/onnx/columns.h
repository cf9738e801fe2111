/* A graph whose inputs are the columns of a table, as converters of pipelines write it. Such a
 * graph does not list a column's labels, so each column is followed to the encoders that test it.
 */
#ifndef PACK_READERS_ONNX_COLUMNS_H
#define PACK_READERS_ONNX_COLUMNS_H

#include "pack/readers/onnx/lower.h"

enum { ONNX_MAX_COLUMNS = 1 << 16 };

struct onnx_input {
    const char *name;
    struct type type; /* FM_BATCH where the batch goes; float64 for text, which comes as codes */
    const struct dim_option *options[TENSOR_MAX_RANK]; /* of the sizes that --dim names */
    bool is_text;
    size_t first_column;
};

struct onnx_columns {
    size_t count;
    struct column *at;         /* NULL if the inputs are no table */
    struct onnx_table origins; /* for columns.c */
};

bool onnx_find_columns(struct onnx_reader *reader, struct onnx_input *inputs, size_t n_inputs,
                       struct onnx_columns *columns);
/* Once the graph is lowered in this scope, refuses it if text went where it was not followed. */
void onnx_check_columns(struct onnx_reader *reader, const struct onnx_columns *columns,
                        const struct scope *scope);

#endif
