/* The bodies of the entries, for a model that came as LLVM IR. The packer defines what is only
 * declared here. */
#include "fatmodel_element.h"
#include "variants/entry/body.h"
#include "variants/llvm_ir/layout.h"

extern const struct ir_facts fm_ir_facts;
/* Calls the user's function, with each batched tensor advanced to `row`. */
void fm_ir_call(const void *const *inputs, void *const *outputs, size_t row, size_t batch,
                void *scratch);

run_body fm_ir_run;
predict_body fm_ir_predict;

void fm_ir_run(const void *data, const void *const *inputs, void *const *outputs,
               const int64_t *sizes, void *scratch, struct fm_team *team)
{
    (void)data;
    (void)team;
    size_t batch = (size_t)*sizes;
    if (fm_ir_facts.takes_batch)
        fm_ir_call(inputs, outputs, 0, batch, scratch);
    else
        for (size_t row = 0; row < batch; row++)
            fm_ir_call(inputs, outputs, row, 1, scratch);
}

static void take_row(const struct fm_rows *rows, size_t row, unsigned flags, void *input)
{
    for (size_t i = 0; i < fm_ir_facts.n_features; i++) {
        ptrdiff_t at = (ptrdiff_t)row * rows->row_stride + (ptrdiff_t)i * rows->column_stride;
        double value = fm_element_value(flags & FM_CALL_F32 ? FM_F32 : FM_F64, rows->values, at);
        if (fm_ir_facts.input_dtype == FM_F32)
            ((float *)input)[i] = (float)value;
        else
            ((double *)input)[i] = value;
    }
}

void fm_ir_predict(const void *data, const struct fm_rows *rows, double *out, unsigned flags,
                   void *scratch)
{
    const struct ir_facts *facts = &fm_ir_facts;
    unsigned char *room = scratch;
    void **outputs = (void **)(room + facts->pointers_at), *input = room + facts->input_at;
    for (size_t i = 0; i < facts->n_outputs; i++)
        outputs[i] = room + facts->outputs_at + i * facts->output_stride;
    for (size_t row = 0; row < rows->count; row++) {
        take_row(rows, row, flags, input);
        fm_ir_run(data, (const void *[]){input}, outputs, &(int64_t){1}, scratch, NULL);
        for (size_t i = 0; i < facts->width; i++)
            *out++ = fm_element_value((fm_dtype)facts->last_dtype, outputs[facts->n_outputs - 1],
                                      (ptrdiff_t)i);
    }
}
