#include "pack/tensor/type.h"

#include <stdio.h>
#include <string.h>

const char *dtype_name(fm_dtype dtype)
{
    static const char *const names[] = {
        [FM_BOOL] = "bool", [FM_I8] = "i8",   [FM_I16] = "i16", [FM_I32] = "i32", [FM_I64] = "i64",
        [FM_U8] = "u8",     [FM_U16] = "u16", [FM_U32] = "u32", [FM_U64] = "u64", [FM_F16] = "f16",
        [FM_BF16] = "bf16", [FM_F32] = "f32", [FM_F64] = "f64",
    };
    return fm_dtype_size(dtype) ? names[dtype] : "unknown";
}

bool dtype_is_half(fm_dtype dtype)
{
    return dtype == FM_F16 || dtype == FM_BF16;
}

fm_dtype dtype_widened(fm_dtype dtype)
{
    return dtype_is_half(dtype) ? FM_F32 : dtype;
}

bool dtype_is_byte(fm_dtype dtype)
{
    return dtype == FM_U8 || dtype == FM_I8;
}

bool dtype_is_narrow(fm_dtype dtype)
{
    return dtype != FM_BOOL && fm_dtype_size(dtype) <= 2;
}

bool dtype_is_signed(fm_dtype dtype)
{
    return dtype >= FM_I8 && dtype <= FM_I64;
}

static int stored(struct dims dims)
{
    return dims.count < TENSOR_MAX_RANK ? dims.count : TENSOR_MAX_RANK;
}

int64_t dims_product(struct dims dims)
{
    int64_t product = 1;
    for (int i = 0; i < stored(dims); i++)
        product = size_multiply(product, dims.at[i]);
    return product;
}

bool dims_vary(struct dims dims)
{
    for (int i = 0; i < stored(dims); i++)
        if (size_varies(dims.at[i]))
            return true;
    return false;
}

struct dims dims_typical(struct dims dims)
{
    for (int i = 0; i < stored(dims); i++)
        dims.at[i] = size_typical(dims.at[i]);
    return dims;
}

bool dims_equal(struct dims a, struct dims b)
{
    return a.count == b.count && !memcmp(a.at, b.at, (size_t)stored(a) * sizeof *a.at);
}

int dims_find(struct dims dims, int64_t number)
{
    for (int i = 0; i < stored(dims); i++)
        if (dims.at[i] == number)
            return i;
    return -1;
}

void dims_push(struct dims *dims, int64_t number)
{
    if (dims->count < TENSOR_MAX_RANK)
        dims->at[dims->count] = number;
    if (dims->count <= TENSOR_MAX_RANK)
        dims->count++;
}

struct dims dims_range(int64_t from, int64_t to)
{
    struct dims dims = NO_DIMS;
    for (int64_t i = from; i < to && dims.count <= TENSOR_MAX_RANK; i++)
        dims_push(&dims, i);
    return dims;
}

struct dims dims_repeat(int count, int64_t number)
{
    struct dims dims = NO_DIMS;
    for (int i = 0; i < count && i <= TENSOR_MAX_RANK; i++)
        dims_push(&dims, number);
    return dims;
}

struct dims dims_part(struct dims dims, int from, int to)
{
    struct dims part = NO_DIMS;
    for (int i = from < 0 ? 0 : from; i < to && i < dims.count && i < TENSOR_MAX_RANK; i++)
        dims_push(&part, dims.at[i]);
    return part;
}

struct dims dims_joined(struct dims first, struct dims second)
{
    for (int i = 0; i < second.count; i++)
        dims_push(&first, i < TENSOR_MAX_RANK ? second.at[i] : 0);
    return first;
}

struct dims dims_spliced(struct dims dims, int from, int to, struct dims middle)
{
    return dims_joined(dims_joined(dims_part(dims, 0, from), middle),
                       dims_part(dims, to, dims.count));
}

struct dims axes_except(int rank, struct dims axes)
{
    struct dims others = NO_DIMS;
    for (int i = 0; i < rank; i++)
        if (dims_find(axes, i) < 0)
            dims_push(&others, i);
    return others;
}

struct dims dims_picked(struct dims dims, struct dims positions)
{
    for (int i = 0; i < positions.count; i++)
        positions.at[i] = dims.at[positions.at[i]];
    return positions;
}

struct dims dims_from(size_t count, const int64_t *numbers)
{
    struct dims dims = NO_DIMS;
    for (size_t i = 0; i < count && i <= TENSOR_MAX_RANK; i++)
        dims_push(&dims, numbers[i]);
    return dims;
}

bool type_equal(struct type a, struct type b)
{
    return a.dtype == b.dtype && dims_equal(a.shape, b.shape);
}

int64_t type_elements(struct type type)
{
    return dims_product(type.shape);
}

int64_t type_bytes(struct type type)
{
    return size_multiply(type_elements(type), (int64_t)fm_dtype_size(type.dtype));
}

int64_t typical_elements(struct type type)
{
    return dims_product(dims_typical(type.shape));
}

struct type_text type_text(struct type type)
{
    struct type_text out;
    char *at = out.text, *end = out.text + sizeof out.text;
    at += snprintf(at, (size_t)(end - at), "%s[", dtype_name(type.dtype));
    for (int i = 0; i < stored(type.shape); i++)
        at += snprintf(at, (size_t)(end - at), "%s%.40s", i ? "," : "",
                       size_text(type.shape.at[i]).text);
    snprintf(at, (size_t)(end - at), "]");
    return out;
}
