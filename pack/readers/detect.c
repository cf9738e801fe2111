#include "pack/readers/detect.h"

#include <ctype.h>
#include <iconv.h>
#include <string.h>

#include "fatmodel_archive.h"
#include "pack/readers/catboost/catboost.h"
#include "pack/readers/onnx_forest/onnx_forest.h"

#define MAX_MODEL_BYTES ((size_t)4 << 30)

#define MAGIC(text) text, sizeof(text) - 1
#define THEN_PACK "\n    fatmodel.pack(model, \"model.fatm\")"
#define LOAD_PICKLE "If you trust it, run in Python:\n    model = joblib.load(PATH)" THEN_PACK
#define PICKLE                                                                                     \
    "a Python pickle or joblib file, which is never loaded because that runs code. " LOAD_PICKLE
#define SKOPS                                                                                      \
    "a skops file, which holds Python objects. Run in Python:\n    model = skops.io.load(PATH, "   \
    "trusted=skops.io.get_untrusted_types(file=PATH))  # read that list first" THEN_PACK
#define MLFLOW                                                                                     \
    "an MLflow model, which holds Python objects. Run in Python, with the module of its "          \
    "flavor:\n    model = mlflow.sklearn.load_model(FOLDER)" THEN_PACK
#define UNPACK ". Unpack it first. It may also be a pickle that joblib compressed. " LOAD_PICKLE
#define OLD_XGBOOST                                                                                \
    "XGBoost's old binary format. Load it in an XGBoost older than 3.1 and save it as .json or "   \
    ".ubj"
#define DUMP                                                                                       \
    "XGBoost's dump_model output, which lacks the objective and base score. Save the model with "  \
    "save_model(\"model.json\")"
#define TENSORFLOW                                                                                 \
    "Convert it to StableHLO with fatmodel's docs/examples/tensorflow_to_stablehlo.py (MODEL "     \
    "OUT.mlir), or save the text of tf.function(f, "                                               \
    "jit_compile=True).experimental_get_compiler_ir(x)(stage=\"stablehlo\"), and pack that"

static const struct refusal {
    size_t offset;
    const char *magic;
    size_t length;
    const char *what;
} refusals[] = {
    {0, MAGIC("\x80\x02"), PICKLE},
    {0, MAGIC("\x80\x03"), PICKLE},
    {0, MAGIC("\x80\x04"), PICKLE},
    {0, MAGIC("\x80\x05"), PICKLE},
    {0, MAGIC("ccopy_reg\n"), PICKLE},
    {0, MAGIC("\x78\x01"), "zlib data, and most likely " PICKLE},
    {0, MAGIC("\x78\x5e"), "zlib data, and most likely " PICKLE},
    {0, MAGIC("\x78\x9c"), "zlib data, and most likely " PICKLE},
    {0, MAGIC("\x78\xda"), "zlib data, and most likely " PICKLE},
    {0, MAGIC("binf"), OLD_XGBOOST},
    {0, MAGIC("bs64\t"), OLD_XGBOOST},
    {0, MAGIC("booster[0]"), DUMP},
    {0, MAGIC("\x1f\x8b"), "compressed with gzip" UNPACK},
    {0, MAGIC("BZh"), "compressed with bzip2" UNPACK},
    {0, MAGIC("\xfd\x37zXZ"), "compressed with xz" UNPACK},
    {0, MAGIC("\x28\xb5\x2f\xfd"), "compressed with zstd. Unpack it first"},
    {0, MAGIC("\x04\x22\x4d\x18"), "compressed with lz4" UNPACK},
    {0, MAGIC(FM_INDEX_NAME "\0"),
     "already a fatmodel archive. Pack the model that it was made from"},
    {257, MAGIC("ustar\0"), "a tar file. Unpack it first"},
    {257, MAGIC("ustar  \0"), "a tar file. Unpack it first"},
    {0, MAGIC("PK\x03\x04"),
     "a zip file. If it holds a model file, unpack it first; if it is a PyTorch model, "
     "export it to ONNX"},
    {0, MAGIC("\x89HDF\r\n"), "an HDF5 file, as Keras saves. " TENSORFLOW},
    {0, MAGIC("\x08\x01\x12"), "a TensorFlow SavedModel. " TENSORFLOW},
    {4, MAGIC("TFL3"),
     "a TensorFlow Lite model. Start from the model that it was made from. " TENSORFLOW},
    {4, MAGIC("ORTM"), "onnxruntime's .ort format. Pack the .onnx file that it was made from"},
    {0, MAGIC("ML\xefR"),
     "MLIR bytecode. Save the StableHLO as text: in JAX, jit(f).lower(x).as_text()"},
    {0, MAGIC("\x93NUMPY"), "a NumPy array, not a model"},
    {0, MAGIC("version https://git-lfs"),
     "a Git LFS pointer, not the model itself. Run `git lfs pull`"},
};

enum {
    SNIFF_SIZE = 4096,
    TEXT_PROOF_SIZE = 48,        /* names further on may hold any byte */
    OLD_XGBOOST_OBJECTIVE = 144, /* after the learner's parameters and the name's length */
};

static bool has_at(struct bytes bytes, size_t offset, const char *magic, size_t length)
{
    return bytes.size >= offset + length && memcmp(bytes.data + offset, magic, length) == 0;
}

static bool contains(struct bytes bytes, const char *text)
{
    return memmem(bytes.data, bytes.size, text, strlen(text)) != NULL;
}

static bool has_line(struct bytes bytes, const char *newline_and_start)
{
    return has_at(bytes, 0, newline_and_start + 1, strlen(newline_and_start + 1)) ||
           contains(bytes, newline_and_start);
}

static struct bytes head(struct bytes bytes, size_t size)
{
    return (struct bytes){bytes.data, bytes.size < size ? bytes.size : size};
}

static bool is_text(struct bytes bytes)
{
    for (size_t i = 0; i < bytes.size && i < TEXT_PROOF_SIZE; i++)
        if (bytes.data[i] < ' ' && !isspace(bytes.data[i]))
            return false;
    return true;
}

/* PowerShell's `>` and Notepad's "Unicode" write UTF-16. */
static bool decode_utf16(struct source *source)
{
    size_t left = source->bytes.size, room = 2 * left;
    char *from = (char *)source->bytes.data, *text = arena_array(source->arena, room + 1, 1);
    char *to = text;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (!text || (intptr_t)converter == -1)
        return fail_memory(source->error);
    size_t result = iconv(converter, &from, &left, &to, &room);
    iconv_close(converter);
    if (result == (size_t)-1)
        return fail(source->error, "byte %zu: invalid UTF-16", source->bytes.size - left);
    source->bytes = (struct bytes){(unsigned char *)text, (size_t)(to - text)};
    return true;
}

static bool drop_byte_order_mark(struct source *source)
{
    struct bytes *bytes = &source->bytes;
    if (has_at(*bytes, 0, MAGIC("\xff\xfe")) || has_at(*bytes, 0, MAGIC("\xfe\xff")))
        return decode_utf16(source);
    if (has_at(*bytes, 0, MAGIC("\xef\xbb\xbf")))
        *bytes = (struct bytes){bytes->data + 3, bytes->size - 3};
    return true;
}

static bool unknown(struct error *error)
{
    return fail(error, "not a model that fatmodel knows. It packs LightGBM text, XGBoost JSON and "
                       "UBJSON, CatBoost JSON and .cbm, ONNX, StableHLO text and LLVM IR");
}

static bool detect_text(struct bytes bytes, enum model_format *format, struct error *error)
{
    const char *first = (const char *)bytes.data + strspn((const char *)bytes.data, " \t\r\n");
    struct bytes start = head(bytes, SNIFF_SIZE);
    if (first == (const char *)bytes.data + bytes.size)
        return fail(error, "the file is empty");
    if (*first == '[' && contains(start, "nodeid"))
        return fail(error, "this is " DUMP);
    if (*first == '{')
        *format = FORMAT_FOREST_JSON;
    else if (contains(start, "max_feature_idx=") || contains(start, "num_tree_per_iteration="))
        *format = FORMAT_LIGHTGBM;
    else if (has_line(start, "\nHloModule "))
        return fail(error, "this is XLA's HLO text. Save StableHLO instead: in JAX, "
                           "jit(f).lower(x).as_text()");
    else if (contains(start, "<PMML"))
        return fail(error, "this is PMML. Save the model with its own library, or as ONNX");
    else if (has_line(bytes, "\ndefine ") || has_line(start, "\n; ModuleID"))
        *format = FORMAT_LLVM;
    else if (contains(bytes, "func.func") || contains(bytes, "stablehlo."))
        *format = FORMAT_STABLEHLO;
    else
        return unknown(error);
    return true;
}

/* The oldest binary files have no magic, but the booster's name follows the objective's. */
static bool is_old_xgboost(struct bytes bytes)
{
    struct bytes start = head(bytes, OLD_XGBOOST_OBJECTIVE + 64);
    return memmem(start.data, start.size, MAGIC("\0\0\0gbtree")) ||
           memmem(start.data, start.size, MAGIC("\0\0\0gblinear")) ||
           memmem(start.data, start.size, MAGIC("\0\0\0dart"));
}

/* A protobuf message starts with the tag of its lowest field. */
enum { ONNX_IR_VERSION = 0x08, ONNX_PRODUCER = 0x12, ONNX_GRAPH = 0x3a, GRAPHDEF_NODE = 0x0a };

static bool is_onnx_tag(unsigned char first)
{
    return first == ONNX_IR_VERSION || first == ONNX_PRODUCER || first == ONNX_GRAPH;
}

struct file_limit model_file_limit(struct bytes head)
{
    if (!is_text(head) && is_onnx_tag(head.data[0]))
        return (struct file_limit){ONNX_MAX_FILE_BYTES,
                                   " for ONNX: save the weights as external data"};
    return (struct file_limit){.bytes = MAX_MODEL_BYTES};
}

/* If the file does not decode, the graph reader will say why. */
static bool is_onnx_forest(const struct source *source)
{
    struct arena scratch = {0};
    struct source trial = *source;
    trial.arena = &scratch;
    const Onnx__ModelProto *model =
        contains(source->bytes, "TreeEnsemble") ? onnx_decode(&trial) : NULL;
    bool is_forest = model && onnx_is_forest(&trial, model);
    arena_release(&scratch);
    return is_forest;
}

static bool detect_binary(const struct source *source, enum model_format *format)
{
    struct bytes bytes = source->bytes;
    struct error *error = source->error;
    unsigned char first = bytes.data[0];
    if (has_at(bytes, 0, MAGIC("BC\xc0\xde")) || has_at(bytes, 0, MAGIC("\xde\xc0\x17\x0b")))
        *format = FORMAT_LLVM;
    else if (has_at(bytes, 0, MAGIC(CBM_MAGIC)))
        *format = FORMAT_CBM;
    else if (first == '{' && bytes.data[1] && strchr("iUIlL#", bytes.data[1]))
        *format = FORMAT_XGBOOST_UBJSON;
    else if (is_old_xgboost(bytes))
        return fail(error, "this is " OLD_XGBOOST);
    else if (is_onnx_tag(first))
        *format = is_onnx_forest(source) ? FORMAT_ONNX_FOREST : FORMAT_ONNX;
    else if (first == GRAPHDEF_NODE && contains(bytes, "dtype"))
        return fail(error, "this is a TensorFlow GraphDef. " TENSORFLOW);
    else
        return unknown(error);
    return true;
}

bool detect_format(struct source *source, enum model_format *format)
{
    if (!drop_byte_order_mark(source))
        return false;
    struct bytes bytes = source->bytes;
    if (has_at(bytes, 0, MAGIC(PIPELINE_MAGIC))) {
        *format = FORMAT_PIPELINE;
        return true;
    }
    if (has_at(bytes, 0, MAGIC("PK\x03\x04")) && contains(bytes, "schema.json"))
        return fail(source->error, "this is " SKOPS);
    if (has_line(head(bytes, SNIFF_SIZE), "\nflavors:"))
        return fail(source->error, "this is " MLFLOW);
    if (has_at(bytes, 0, MAGIC("PK\x03\x04")) && contains(bytes, "model.weights."))
        return fail(source->error, "this is a Keras model. " TENSORFLOW);
    for (size_t i = 0; i < sizeof refusals / sizeof *refusals; i++)
        if (has_at(bytes, refusals[i].offset, refusals[i].magic, refusals[i].length))
            return fail(source->error, "this is %s", refusals[i].what);
    return is_text(bytes) ? detect_text(bytes, format, source->error)
                          : detect_binary(source, format);
}
