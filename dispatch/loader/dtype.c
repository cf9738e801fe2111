#include "fatmodel.h"

static const struct {
    char name[11];
    unsigned char size;
} dtypes[] = {
    {"unknown", 0},
    [FM_BOOL] = {"bool", 1},
    [FM_I8] = {"int8", 1},
    [FM_I16] = {"int16", 2},
    [FM_I32] = {"int32", 4},
    [FM_I64] = {"int64", 8},
    [FM_U8] = {"uint8", 1},
    [FM_U16] = {"uint16", 2},
    [FM_U32] = {"uint32", 4},
    [FM_U64] = {"uint64", 8},
    [FM_F16] = {"float16", 2},
    [FM_BF16] = {"bfloat16", 2},
    [FM_F32] = {"float32", 4},
    [FM_F64] = {"float64", 8},
};

static size_t row_of(fm_dtype dtype)
{
    return (size_t)dtype < sizeof dtypes / sizeof *dtypes ? (size_t)dtype : 0;
}

size_t fm_dtype_size(fm_dtype dtype)
{
    return dtypes[row_of(dtype)].size;
}

const char *fm_dtype_name(fm_dtype dtype)
{
    return dtypes[row_of(dtype)].name;
}
