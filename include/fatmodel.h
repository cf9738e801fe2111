/* libfatmodel: open an archive, map the best variant for this host, and call it.
 *
 * An archive is native code: trust it as you would a shared library. Threads may share a model,
 * but not scratch. Predicting and running allocate nothing, make no system call and take no lock.
 * Set the `size` member of a struct to its sizeof before passing it, so that structs can grow. */
#ifndef FATMODEL_H
#define FATMODEL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FM_VERSION "0.1.0"
/* On Windows the same declarations serve the DLL and the static library. */
#if defined(__GNUC__) && !defined(_WIN32)
#define FM_API __attribute__((visibility("default")))
#else
#define FM_API
#endif

typedef enum fm_status {
    FM_OK = 0,
    FM_ERR_IO = 1,         /* the file cannot be read */
    FM_ERR_FORMAT = 2,     /* not an archive as the packer wrote it */
    FM_ERR_VERSION = 3,    /* the archive needs a newer loader */
    FM_ERR_DAMAGED = 4,    /* cut short, or a hash differs */
    FM_ERR_NO_VARIANT = 5, /* this host can run none of the variants, or not the forced one */
    FM_ERR_MAP = 6,        /* the system refuses to map code */
    FM_ERR_MEMORY = 7,
    FM_ERR_ARGUMENT = 8,
    FM_ERR_SCRATCH = 9,      /* scratch is too small or misaligned */
    FM_ERR_UNSUPPORTED = 10, /* this kind of model does not offer the call or the flag */
} fm_status;

typedef enum fm_map_mode {
    FM_MAP_SNAPSHOT = 0, /* a private copy, which outlives any change to the file */
    FM_MAP_SHARED = 1,   /* pages of the file, shared between processes */
} fm_map_mode;

/* Zero is the default of every member but `size`. */
typedef struct fm_options {
    size_t size;
    const char *variant; /* force this variant; overrides FATMODEL_VARIANT */
    const char *disable; /* features to hide, as "avx512f,fma"; adds to FATMODEL_DISABLE */
    fm_map_mode mode;
    int strict;       /* fail rather than fall back from a damaged variant */
    int keep_archive; /* hold the whole archive, for fm_archive_bytes; the data is held once */
} fm_options;

/* No byte past `size` is written, so a shorter struct gets a shorter message. */
typedef struct fm_error {
    size_t size;
    fm_status status;
    char message[500];
} fm_error;

typedef struct fm_model fm_model;

/* On failure *model is NULL and nothing is held. `options` and `error` may be NULL.
 * On Windows, paths are UTF-8. */
FM_API fm_status fm_open(const char *path, const fm_options *options, fm_model **model,
                         fm_error *error);
/* The same from an archive's bytes, which are copied: free them at any time afterwards. */
FM_API fm_status fm_open_memory(const void *bytes, size_t size, const fm_options *options,
                                fm_model **model, fm_error *error);
/* Opens an archive of any architecture without mapping code. The model answers every question
 * but cannot be called. Variants are checked against their hashes; the shared data is not. */
FM_API fm_status fm_inspect(const char *path, const fm_options *options, fm_model **model,
                            fm_error *error);
/* Takes NULL too. Every string and pointer that a model gave out ends with it. */
FM_API void fm_close(fm_model *model);

FM_API const char *fm_version(void);
FM_API const char *fm_status_text(fm_status status);
/* The variant that runs; NULL after fm_inspect. */
FM_API const char *fm_variant(const fm_model *model);
/* Why a better variant was skipped although the host could have run it; NULL if none was. */
FM_API const char *fm_fallback_reason(const fm_model *model);
/* Bytes of 64-byte aligned scratch that one call needs, whatever the number of rows. */
FM_API size_t fm_scratch_size(const fm_model *model);
/* How the running code is mapped: the other mode if the system refused the one asked for. */
FM_API fm_map_mode fm_mode(const fm_model *model);
/* The running variant's ELF file in memory, for profilers; NULL after fm_inspect. */
FM_API const void *fm_code(const fm_model *model, size_t *size);
/* The whole archive, as fm_open_memory takes it; NULL without the option keep_archive. A snapshot
 * outlives any change to the file. */
FM_API const void *fm_archive_bytes(const fm_model *model, size_t *size);

/* ---- What the model is ---- */

enum {
    FM_TRAIT_SAME_BITS = 1,             /* every variant gives the same bits: not --relaxed */
    FM_TRAIT_PROBABILITIES = 2,         /* predictions are probabilities of classes */
    FM_TRAIT_UNSEEN_LABEL_IS_ERROR = 4, /* otherwise such a label is a missing value */
    FM_TRAIT_ABSENT_IS_MISSING = 8,     /* in a sparse matrix; otherwise an absent entry is zero */
    FM_TRAIT_NUMERIC_CLASSES = 16,      /* the classes were numbers in training */
    FM_TRAIT_ARRAYS_AS_FLOAT32 = 32,    /* an array that is not float64 is rounded to float32 */
    FM_TRAIT_SPLITS_ON_CODES = 64,      /* a category stands for its code, never for its value */
    FM_TRAIT_OWN_CODES = 128,           /* no labels were kept: a pandas category gives its codes */
    FM_TRAIT_NUMBERS_ARE_NAMES = 256,   /* columns named 0, 1, ... are matched by those names */
    FM_TRAIT_PREDICTS_CLASS = 512,      /* a prediction is the position of a class */
    FM_TRAIT_MULTILABEL = 1024,         /* a row can be of several classes */
    FM_TRAIT_OWN_THRESHOLD = 2048,      /* the likeliest class is not always the library's answer */
    FM_TRAIT_OBJECTS_AS_FLOAT64 = 1 << 13,    /* an array of Python objects is not rounded */
    FM_TRAIT_COLUMNS_AS_FLOAT32 = 1 << 14,    /* int64 columns go straight to float32 */
    FM_TRAIT_BASE_MARGIN = 1 << 15,           /* fm_predict_with_margin takes offsets */
    FM_TRAIT_CATEGORY_NEEDS_LABELS = 1 << 16, /* also in a column that was trained on numbers */
    /* It answers NaN for a row for which the library raises an error: see fm_feature_allows. */
    FM_TRAIT_CHECKS_ROWS = 1 << 20,
    FM_TRAIT_DENSE_ONLY = 1 << 21,          /* the library answers otherwise for a sparse matrix */
    FM_TRAIT_STATES_THRESHOLD = 1 << 22,    /* its own threshold is fm_class_threshold */
    FM_TRAIT_INTEGERS_AS_FLOAT32 = 1 << 23, /* a table of integers alone goes straight to float32 */
    FM_TRAIT_CONTRIBUTIONS = 1 << 24,       /* it was packed with --contributions */
};

/* What a label or a class was in training. Its text is as Python prints it: 7, 0.5, True. */
typedef enum fm_label_kind {
    FM_LABEL_UNKNOWN = 0, /* there is no such label, or the archive is of format 1 */
    FM_LABEL_TEXT = 1,
    FM_LABEL_INTEGER = 2,
    FM_LABEL_BOOLEAN = 3,
    FM_LABEL_FLOAT16 = 4,
    FM_LABEL_FLOAT32 = 5,
    FM_LABEL_FLOAT64 = 6,
} fm_label_kind;

FM_API unsigned fm_traits(const fm_model *model);
/* The training library and its name for the objective; NULL if unknown. */
FM_API const char *fm_library(const fm_model *model);
FM_API const char *fm_objective(const fm_model *model);
/* The names of a classifier's classes, if the model file had them. */
FM_API size_t fm_n_classes(const fm_model *model);
FM_API const char *fm_class(const fm_model *model, size_t index);
FM_API fm_label_kind fm_class_kind(const fm_model *model, size_t index);
/* Of two classes, the second is the answer where the prediction is above this. */
FM_API double fm_class_threshold(const fm_model *model);
/* Returns the name of a count, such as "trees", and stores it; NULL past the last. */
FM_API const char *fm_fact(const fm_model *model, size_t index, uint64_t *value);
/* Where the archive came from: "source_sha256", the keys of `pack --meta`, and others. Keys and
 * values are UTF-8. The first gives NULL past the last key, and the second for an absent one. */
FM_API const char *fm_metadata_key(const fm_model *model, size_t index);
FM_API const char *fm_metadata(const fm_model *model, const char *key);

/* ---- Rows: forests, and graphs with one 2-D input ---- */

enum {
    FM_PREDICT_RAW = 1,  /* the score before the objective's transform */
    FM_PREDICT_LEAF = 2, /* each tree's leaf, numbered as the training library does */
    /* For each raw score: each feature's SHAP contribution to it, and then the bias. */
    FM_PREDICT_CONTRIBUTIONS = 16,
};

/* Values in an input row; 0 if the model cannot predict rows. */
FM_API size_t fm_n_features(const fm_model *model);
/* Values in an output row under these flags; 0 if the model does not offer them. */
FM_API size_t fm_n_outputs(const fm_model *model, unsigned flags);
/* NULL if the model was trained without real column names. */
FM_API const char *fm_feature_name(const fm_model *model, size_t feature);
/* A category's code is its position among the feature's labels. 0 labels: a plain number. */
FM_API size_t fm_n_labels(const fm_model *model, size_t feature);
FM_API const char *fm_label(const fm_model *model, size_t feature, size_t code);
FM_API fm_label_kind fm_feature_label_kind(const fm_model *model, size_t feature, size_t code);
/* What to put into a row for a label that training never saw, unless the model has the trait
 * FM_TRAIT_UNSEEN_LABEL_IS_ERROR. It is NaN where the library takes such a label for missing. */
FM_API double fm_unseen_code(const fm_model *model, size_t feature);

enum {
    FM_COLUMN_CATEGORICAL = 1,
    FM_COLUMN_NUMERIC_LABELS = 2, /* they were numbers in training: 500 and 500.0 are one label */
    FM_COLUMN_UNSEEN_CODE = 4, /* an unseen label is not missing: it has the code after the last */
    FM_COLUMN_DROPPED = 8,     /* the model never reads it, so a table or record may lack it */
    /* Its labels are not listed, but hashed. A row holds an integer label below 2^53 as itself, and
     * any label as the double that fm_encode_value gives. With another value, it predicts NaN. */
    FM_COLUMN_HASHED = 16,
    FM_COLUMN_RESTRICTED = 256, /* some values are errors in the library */
    FM_COLUMN_NO_GAPS = 512,    /* NaN is one of those */
    /* The library computes in a column's own type, and the model is not packed for these. */
    FM_COLUMN_NO_FLOAT64 = 1024,         /* nor float16 */
    FM_COLUMN_NO_FLOAT32 = 2048,         /* nor float16 */
    FM_COLUMN_NO_NARROW_INTEGERS = 4096, /* of up to 16 bits, and booleans */
    FM_COLUMN_NO_WIDE_INTEGERS = 8192,
};

FM_API unsigned fm_feature_flags(const fm_model *model, size_t feature);
/* 0 if the library raises an error for a row that holds this value, else 1. */
FM_API int fm_feature_allows(const fm_model *model, size_t feature, double value);
/* 1 if the model shows that a label of this hashed feature had this hash in training, else 0. */
FM_API int fm_knows_label_hash(const fm_model *model, size_t feature, uint32_t hash);
/* LightGBM keeps labels for each category column of the training frame, in the frame's order, but
 * not which feature that was. Those that can be placed are also given by fm_label. */
FM_API size_t fm_n_frame_columns(const fm_model *model);
FM_API unsigned fm_frame_column_flags(const fm_model *model, size_t column);
FM_API size_t fm_n_frame_labels(const fm_model *model, size_t column);
FM_API const char *fm_frame_label(const fm_model *model, size_t column, size_t code);
FM_API fm_label_kind fm_frame_label_kind(const fm_model *model, size_t column, size_t code);

/* Where the file leaves open which of those lists a feature has, if any: the lists that it could
 * be, and a bound on the values that it had in training. fm_label then gives the likeliest, or
 * none. All zero for any other feature. */
typedef struct fm_label_choice {
    uint32_t first_list, n_lists, n_codes;
} fm_label_choice;

FM_API fm_label_choice fm_feature_label_choice(const fm_model *model, size_t feature);

/* Scores n_rows rows of fm_n_features values; NaN marks a missing value. Writes
 * n_rows * fm_n_outputs values to out, which must not overlap rows. Scratch may hold anything.
 * After an error, out is untouched. */
FM_API fm_status fm_predict_f64(const fm_model *model, const double *rows, size_t n_rows,
                                double *out, unsigned flags, void *scratch, size_t scratch_size);
FM_API fm_status fm_predict_f32(const fm_model *model, const float *rows, size_t n_rows,
                                double *out, unsigned flags, void *scratch, size_t scratch_size);

typedef enum fm_dtype {
    FM_BOOL = 1, /* one byte, 0 or 1 */
    FM_I8,
    FM_I16,
    FM_I32,
    FM_I64,
    FM_U8,
    FM_U16,
    FM_U32,
    FM_U64,
    FM_F16,
    FM_BF16,
    FM_F32,
    FM_F64,
} fm_dtype;

/* The same for FM_F32 or FM_F64 rows in any layout. Strides count values and may be negative. */
FM_API fm_status fm_predict_strided(const fm_model *model, const void *rows, fm_dtype dtype,
                                    size_t n_rows, ptrdiff_t row_stride, ptrdiff_t column_stride,
                                    double *out, unsigned flags, void *scratch,
                                    size_t scratch_size);

/* The same with offsets for a boosted forest: fm_n_outputs(model, FM_PREDICT_RAW) values for each
 * row, row after row, or NULL for none. They replace XGBoost's base score, and are added to other
 * libraries' raw scores. Without FM_TRAIT_BASE_MARGIN, offsets give FM_ERR_UNSUPPORTED. */
FM_API fm_status fm_predict_with_margin(const fm_model *model, const void *rows, fm_dtype dtype,
                                        size_t n_rows, ptrdiff_t row_stride,
                                        ptrdiff_t column_stride, const double *base_margin,
                                        double *out, unsigned flags, void *scratch,
                                        size_t scratch_size);

/* ---- Tensors ---- */

#define FM_BATCH (-1) /* in a shape: the size that fm_run takes as `batch` */

typedef struct fm_tensor_info {
    size_t size;
    const char *name; /* "" if the model has none; valid until fm_close, as is shape */
    fm_dtype dtype;
    size_t rank;
    const int64_t *shape;
} fm_tensor_info;

FM_API size_t fm_n_input_tensors(const fm_model *model);
FM_API size_t fm_n_output_tensors(const fm_model *model);
FM_API fm_status fm_input_tensor(const fm_model *model, size_t index, fm_tensor_info *info);
FM_API fm_status fm_output_tensor(const fm_model *model, size_t index, fm_tensor_info *info);
FM_API size_t fm_dtype_size(fm_dtype dtype);
FM_API const char *fm_dtype_name(fm_dtype dtype); /* as NumPy spells it: "float32" */

/* Runs the model on dense, row-major tensors, each aligned to its element. Outputs must overlap
 * nothing. batch is 1 for a program of fixed shapes. A forest has one float64 input and output.
 * A model with several sizes that vary needs fm_run_sized. */
FM_API fm_status fm_run(const fm_model *model, const void *const *inputs, void *const *outputs,
                        size_t batch, void *scratch, size_t scratch_size);

/* ---- Sizes that vary within bounds, and threads within a call ---- */

enum { FM_MAX_SIZES = 32, FM_SIZE_OMITTED = -1 };
/* A negative entry of a shape stands for one of the call's sizes. FM_BATCH is FM_SIZE(0). */
#define FM_SIZE(index) (-1 - (int64_t)(index))
#define FM_SIZE_INDEX(entry) ((uint64_t)(-1 - (entry)))

typedef struct fm_size_info {
    size_t size;
    const char *name;
    const char *formula; /* as "past + seq", if it follows from other sizes; otherwise NULL */
    int64_t least, most;
} fm_size_info;

/* 0 unless the model was packed with bounds for a size. Below, `sizes` has this many values; if
 * that is 0, it has one, which is the `batch` of fm_run. Give the sizes that the inputs' shapes
 * show, or those without a formula. The others may be FM_SIZE_OMITTED. */
FM_API size_t fm_n_sizes(const fm_model *model);
FM_API fm_status fm_size(const fm_model *model, size_t index, fm_size_info *info);
/* Replaces each size that follows from others by its value. Returns FM_ERR_ARGUMENT if one is out
 * of its bounds or was given another value. */
FM_API fm_status fm_complete_sizes(const fm_model *model, int64_t *sizes);
/* Stores the shape that an output has in a call of these sizes, or fails in the same way. */
FM_API fm_status fm_output_shape(const fm_model *model, const int64_t *sizes, size_t index,
                                 int64_t *shape);

/* Threads of yours that work on one call at a time. Set n_threads, which counts the calling one,
 * and zero the rest. The bits of a result depend on neither their number nor their timing. */
typedef struct fm_team {
    size_t n_threads;
    uint64_t state[15];
} fm_team;

/* fm_run with all of the sizes. After an error, nothing is written. `team` may be NULL. */
FM_API fm_status fm_run_sized(const fm_model *model, const void *const *inputs,
                              void *const *outputs, const int64_t *sizes, void *scratch,
                              size_t scratch_size, fm_team *team);
/* The team's other threads call this again and again. It takes work from the team's calls until
 * none has come for about 50 microseconds, and returns whether there was any. A call never waits
 * for a helper to arrive, so helpers may sleep or leave whenever this has returned. */
FM_API int fm_help(const fm_model *model, fm_team *team);

/* ---- Hosts and selection: none of this runs an archive's code ---- */

typedef enum fm_arch { FM_ARCH_OTHER = 0, FM_ARCH_X86_64 = 1, FM_ARCH_AARCH64 = 2 } fm_arch;

typedef enum fm_system {
    FM_SYSTEM_LINUX = 0,
    FM_SYSTEM_WINDOWS = 1,
    FM_SYSTEM_MACOS = 2
} fm_system;

/* Fill one in yourself to ask about another machine. */
typedef struct fm_host {
    size_t size;
    fm_arch arch;
    uint64_t features; /* bit i is fm_cpu_feature_name(i) */
    fm_system system;  /* Linux, if `size` ends before it */
} fm_host;

/* This machine, with nothing hidden. */
FM_API fm_status fm_host_detect(fm_host *host);
/* Hides the features in options->disable and FATMODEL_DISABLE, as fm_open does. */
FM_API fm_status fm_host_disable(fm_host *host, const fm_options *options, fm_error *error);
/* Hosts with equal fingerprints choose alike. Show it as 16 hexadecimal digits. */
FM_API uint64_t fm_host_fingerprint(const fm_host *host);
FM_API const char *fm_arch_name(fm_arch arch);       /* "x86_64", "aarch64" or "other" */
FM_API const char *fm_system_name(fm_system system); /* "linux", "windows" or "macos" */
/* NULL past the last feature. */
FM_API const char *fm_cpu_feature_name(size_t bit);
/* The mask of a feature such as "avx2", or 0 if the loader does not know it. */
FM_API uint64_t fm_cpu_feature(const char *name);

typedef enum fm_fit {
    FM_FITS = 0,
    FM_FIT_OTHER_ARCH = 1,
    FM_FIT_LACKS_FEATURES = 2,
    FM_FIT_UNKNOWN_NEED = 3, /* it needs something that only a newer loader can check */
    FM_FIT_DAMAGED = 4,      /* the host could run it, but it is damaged or missing */
    FM_FIT_LINUX_ONLY = 5,   /* as every variant of format 1 is, and the host has another system */
} fm_fit;

typedef struct fm_variant_info {
    size_t size;
    const char *name;
    fm_arch arch;
    uint64_t needs;
    fm_fit fit;     /* on the given host */
    uint64_t lacks; /* the needs that the host does not meet */
} fm_variant_info;

/* The archive's variants. A later one is preferred to an earlier one. */
FM_API size_t fm_n_variants(const fm_model *model);
FM_API fm_status fm_explain(const fm_model *model, const fm_host *host, size_t variant,
                            fm_variant_info *info);
/* The loader's own choice, as a pure function: it reads no environment. `forced` is a variant's
 * name or NULL. Stores the variant's position, or returns FM_ERR_NO_VARIANT or FM_ERR_DAMAGED. */
FM_API fm_status fm_select(const fm_model *model, const fm_host *host, const char *forced,
                           size_t *variant, fm_error *error);

/* ---- Members of the archive ---- */

typedef enum fm_member_kind {
    FM_MEMBER_SIGNATURE = 1,
    FM_MEMBER_MANIFEST = 2,
    FM_MEMBER_DATA = 3,
    FM_MEMBER_CHECK = 4,
    FM_MEMBER_CODE = 5,
} fm_member_kind;

typedef struct fm_member_info {
    size_t size;
    const char *name;
    fm_member_kind kind;     /* a later format may have more kinds */
    uint64_t offset, length; /* in the archive */
    uint64_t hash;           /* XXH3, 64 bits */
} fm_member_info;

FM_API unsigned fm_format_version(const fm_model *model);
FM_API size_t fm_n_members(const fm_model *model);
FM_API fm_status fm_member(const fm_model *model, size_t index, fm_member_info *info);
/* Checks a member against its hash. It needs the option keep_archive. */
FM_API fm_status fm_check_member(const fm_model *model, size_t index, fm_error *error);

#ifdef __cplusplus
}
#endif
#endif
