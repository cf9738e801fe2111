"""The constants of fatmodel.h."""

PREDICT_RAW = 1
PREDICT_LEAF = 2
PREDICT_CONTRIBUTIONS = 16

TRAIT_BASE_MARGIN = 1 << 15
TRAIT_PROBABILITIES = 2
TRAIT_ABSENT_IS_MISSING = 8
TRAIT_ARRAYS_AS_FLOAT32 = 32
TRAIT_OWN_CODES = 128
TRAIT_PREDICTS_CLASS = 512
TRAIT_OBJECTS_AS_FLOAT64 = 1 << 13
TRAIT_COLUMNS_AS_FLOAT32 = 1 << 14
TRAIT_DENSE_ONLY = 1 << 21
TRAIT_INTEGERS_AS_FLOAT32 = 1 << 23
TRAIT_CONTRIBUTIONS = 1 << 24

COLUMN_NO_FLOAT64 = 1024
COLUMN_NO_FLOAT32 = 2048
COLUMN_NO_NARROW_INTEGERS = 4096
COLUMN_NO_WIDE_INTEGERS = 8192

BATCH = -1

DTYPES = {
    name: code
    for code, name in enumerate(
        [
            *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
            *("float16", "bfloat16", "float32", "float64"),
        ],
        start=1,
    )
}
