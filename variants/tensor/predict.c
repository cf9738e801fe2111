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

struct span {
    size_t first, count; /* of the caller's rows */
    size_t room;         /* a program of fixed size is filled up with copies of the last row */
};

SPECIALISED void put_input(const uint64_t *input, const struct fm_rows *rows, fm_dtype dtype,
                           struct span span, size_t first_column, void *to)
{
    size_t width = (size_t)input[INPUT_WIDTH];
    for (size_t row = 0; row < span.room; row++) {
        size_t from = span.first + (row < span.count ? row : span.count - 1);
        for (size_t i = 0; i < width; i++)
            put(input[INPUT_DTYPE], to, row * width + i,
                fm_element_value(dtype, rows->values,
                                 (ptrdiff_t)from * rows->row_stride +
                                     (ptrdiff_t)(first_column + i) * rows->column_stride));
    }
}

SPECIALISED void put_inputs(const uint64_t *words, const struct fm_rows *rows, unsigned flags,
                            struct span span, char *scratch, void **inputs)
{
    const uint64_t *input = words + PREDICT_OUTPUT_OFFSETS + words[PREDICT_N_OUTPUTS];
    for (size_t i = 0, column = 0; i < words[PREDICT_N_INPUTS]; i++, input += INPUT_WORDS) {
        inputs[i] = scratch + input[INPUT_OFFSET];
        if (flags & FM_CALL_F32)
            put_input(input, rows, FM_F32, span, column, inputs[i]);
        else
            put_input(input, rows, FM_F64, span, column, inputs[i]);
        column += (size_t)input[INPUT_WIDTH];
    }
}

static bool is_in_domain(const uint64_t *domain, double x)
{
    const uint64_t *range = domain + DOMAIN_RANGES;
    if (x != x || domain[DOMAIN_N_RANGES] == 0)
        return x != x && domain[DOMAIN_HAS_NAN];
    for (size_t left = (size_t)domain[DOMAIN_N_RANGES]; left > 1; left -= left / 2)
        range += __builtin_bit_cast(double, range[left / 2 * 2]) <= x ? left / 2 * 2 : 0;
    return __builtin_bit_cast(double, range[0]) <= x && x <= __builtin_bit_cast(double, range[1]);
}

SPECIALISED void test_domains(const uint64_t *words, const struct fm_rows *rows, unsigned flags,
                              size_t width, double *out)
{
    const uint64_t *domain = words + PREDICT_OUTPUT_OFFSETS + words[PREDICT_N_OUTPUTS] +
                             words[PREDICT_N_INPUTS] * INPUT_WORDS;
    for (const uint64_t *end = domain + words[PREDICT_DOMAIN_WORDS]; domain < end;
         domain += DOMAIN_RANGES + 2 * domain[DOMAIN_N_RANGES]) {
        for (size_t row = 0; row < rows->count; row++) {
            ptrdiff_t at = (ptrdiff_t)row * rows->row_stride +
                           (ptrdiff_t)domain[DOMAIN_COLUMN] * rows->column_stride;
            double x = fm_element_value(flags & FM_CALL_F32 ? FM_F32 : FM_F64, rows->values, at);
            for (size_t i = is_in_domain(domain, x) ? width : 0; i < width; i++)
                out[row * width + i] = __builtin_nan("");
        }
    }
}

void fm_tensor_predict(const void *data, const struct fm_rows *rows, double *out, unsigned flags,
                       void *scratch, run_body *run, const uint64_t *words)
{
    char *base = scratch;
    void **outputs = (void **)(base + words[PREDICT_POINTERS_OFFSET]);
    size_t n_outputs = (size_t)words[PREDICT_N_OUTPUTS];
    bool raw = words[PREDICT_RAW_WIDTH] && flags & FM_CALL_RAW;
    size_t block = (size_t)words[PREDICT_BLOCK];
    size_t width = (size_t)(raw ? words[PREDICT_RAW_WIDTH] : words[PREDICT_WIDTH]);
    for (size_t i = 0; i < n_outputs; i++)
        outputs[i] = base + words[PREDICT_OUTPUT_OFFSETS + i];

    for (size_t first = 0; first < rows->count; first += block) {
        size_t count = rows->count - first < block ? rows->count - first : block;
        struct span span = {first, count, words[PREDICT_FIXED] ? block : count};
        put_inputs(words, rows, flags, span, base, outputs + n_outputs);
        const int64_t batch = words[PREDICT_FIXED] ? 1 : (int64_t)count;
        run(data, (const void *const *)outputs + n_outputs, outputs, &batch, scratch, NULL);
        for (size_t i = 0; i < count * width; i++)
            out[first * width + i] = fm_element_value(
                (fm_dtype)words[PREDICT_OUTPUT_DTYPE], outputs[raw ? 0 : n_outputs - 1],
                (ptrdiff_t)(words[PREDICT_BINARY] ? 2 * i + 1 : i));
    }
    test_domains(words, rows, flags, width, out);
}
