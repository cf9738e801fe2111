#include "variants/tensor/predict.h"

#include "fatmodel_element.h"
#include "variants/tensor/elements.h"

/* The packer inlines these with constant words, which leaves one case of each switch. */
#define SPECIALISED static inline __attribute__((always_inline))

#define INTEGERS(X)                                                                                \
    X(FM_I8, int8_t, INT8_MIN, INT8_MAX)                                                           \
    X(FM_I16, int16_t, INT16_MIN, INT16_MAX)                                                       \
    X(FM_I32, int32_t, INT32_MIN, INT32_MAX)                                                       \
    X(FM_I64, int64_t, INT64_MIN, INT64_MAX)                                                       \
    X(FM_U8, uint8_t, 0, UINT8_MAX)                                                                \
    X(FM_U16, uint16_t, 0, UINT16_MAX)                                                             \
    X(FM_U32, uint32_t, 0, UINT32_MAX)                                                             \
    X(FM_U64, uint64_t, 0, UINT64_MAX)

SPECIALISED void put(uint64_t dtype, void *elements, size_t i, double x)
{
#define PUT(id, type, least, most)                                                                 \
    case id:                                                                                       \
        ((type *)elements)[i] = x != x                 ? 0                                         \
                                : x <= (double)(least) ? (least)                                   \
                                : x >= (double)(most)  ? (most)                                    \
                                                       : (type)x;                                   \
        break;
    switch (dtype) {
        INTEGERS(PUT)
    case FM_BOOL:
        ((uint8_t *)elements)[i] = x != 0;
        break;
    case FM_F16:
        ((uint16_t *)elements)[i] = (uint16_t)fm_to_f16(fm_narrow_to_odd(x));
        break;
    case FM_BF16:
        ((uint16_t *)elements)[i] = (uint16_t)fm_to_bf16(fm_narrow_to_odd(x));
        break;
    case FM_F32:
        ((float *)elements)[i] = (float)x;
        break;
    default:
        ((double *)elements)[i] = x;
    }
}

SPECIALISED void put_row(const uint64_t *words, const struct fm_rows *rows, fm_dtype dtype,
                         size_t from, void *input, size_t to)
{
    size_t n_features = (size_t)words[PREDICT_FEATURES];
    for (size_t i = 0; i < n_features; i++)
        put(words[PREDICT_INPUT_DTYPE], input, to * n_features + i,
            fm_element_value(dtype, rows->values,
                             (ptrdiff_t)from * rows->row_stride +
                                 (ptrdiff_t)i * rows->column_stride));
}

void fm_tensor_predict(const void *data, const struct fm_rows *rows, double *out, unsigned flags,
                       void *scratch, run_body *run, const uint64_t *words)
{
    char *base = scratch;
    void *input = base + words[PREDICT_INPUT_OFFSET];
    void **outputs = (void **)(base + words[PREDICT_POINTERS_OFFSET]);
    size_t n_outputs = (size_t)words[PREDICT_N_OUTPUTS];
    bool raw = words[PREDICT_RAW_WIDTH] && flags & FM_CALL_RAW;
    size_t block = (size_t)words[PREDICT_BLOCK];
    size_t width = (size_t)(raw ? words[PREDICT_RAW_WIDTH] : words[PREDICT_WIDTH]);
    for (size_t i = 0; i < n_outputs; i++)
        outputs[i] = base + words[PREDICT_OUTPUT_OFFSETS + i];

    for (size_t first = 0; first < rows->count; first += block) {
        size_t count = rows->count - first < block ? rows->count - first : block;
        /* A program of fixed size is filled up with copies of the last row. */
        for (size_t row = 0; row < (words[PREDICT_FIXED] ? block : count); row++) {
            size_t from = first + (row < count ? row : count - 1);
            if (flags & FM_CALL_F32)
                put_row(words, rows, FM_F32, from, input, row);
            else
                put_row(words, rows, FM_F64, from, input, row);
        }
        const int64_t batch = words[PREDICT_FIXED] ? 1 : (int64_t)count;
        run(data, (const void *[]){input}, outputs, &batch, scratch, NULL);
        for (size_t i = 0; i < count * width; i++)
            out[first * width + i] = fm_element_value(
                (fm_dtype)words[PREDICT_OUTPUT_DTYPE], outputs[raw ? 0 : n_outputs - 1],
                (ptrdiff_t)(words[PREDICT_BINARY] ? 2 * i + 1 : i));
    }
}
