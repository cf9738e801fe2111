/* The archive's binary members, which packer and loader share; docs/archive-format.md explains
 * them. Everything is little-endian. Archives depend on this: append, never change. */
#ifndef FATMODEL_ARCHIVE_H
#define FATMODEL_ARCHIVE_H

#include <stdint.h>

#define FM_FORMAT_VERSION 2
#define FM_INDEX_MAGIC "FATMODEL"
#define FM_INDEX_NAME "fatmodel.index"

enum {
    FM_TAR_BLOCK = 512, /* the index follows the first tar header */
    FM_NAME_SIZE = 32,  /* with the NUL */
    FM_MAX_INDEX_SIZE = 1 << 20,
    FM_MAX_VARIANTS = 64,
    FM_MAX_ENTRIES = 8,
};

/* The fields up to min_reader keep their place and meaning in every version. */
struct fm_index_header {
    char magic[8];
    uint64_t hash; /* XXH3 of the index from `size` on */
    uint32_t size;
    uint16_t format_version, min_reader, abi_version;
    uint16_t header_size, member_size, variant_size; /* a later version may lengthen each */
    uint32_t n_members, n_variants;                  /* their records follow, in this order */
    uint64_t file_size;
};

struct fm_index_member {
    char name[FM_NAME_SIZE];
    uint32_t kind; /* fm_member_kind */
    uint32_t reserved;
    uint64_t offset, size, hash;
};

/* The code keeps the rules of fatmodel_abi.h for every operating system. Without this flag, as in
 * format 1, it runs on Linux alone. */
enum { FM_VARIANT_ANY_SYSTEM = 1 };

struct fm_index_variant {
    char name[FM_NAME_SIZE];
    uint32_t arch; /* fm_arch */
    uint32_t member;
    uint64_t needs;
    uint64_t more_needs; /* for later versions: any bit here is an unknown need */
    /* By fm_entry_id: offsets in the member, or 0. A record of format 1 ends after two. */
    uint64_t entries[FM_MAX_ENTRIES];
    uint64_t flags; /* FM_VARIANT_* */
};

/* In the signature, a text is the offset of a string that ends with a NUL, or 0 for none. */
typedef uint32_t fm_text;

struct fm_list {
    uint32_t offset, count; /* the offset is a multiple of 8 */
};

struct fm_signature_header {
    uint32_t header_size;
    uint32_t traits; /* FM_TRAIT_* */
    uint64_t scratch_size;
    uint64_t n_features, predict_width, raw_width, leaf_width;
    fm_text library, objective;
    struct fm_list inputs, outputs;        /* of fm_signature_tensor */
    struct fm_list columns, frame_columns; /* of fm_signature_column */
    struct fm_list classes;                /* of fm_text */
    struct fm_list facts;                  /* of fm_signature_fact */
    /* From format 2. A list of kinds has a byte, an fm_label_kind, for each label. */
    struct fm_list column_kinds, frame_column_kinds; /* of such lists, one for each column */
    struct fm_list class_kinds;
    struct fm_list label_choices; /* of fm_label_choice: one for each column, or none */
    struct fm_list sizes;         /* of fm_signature_size; empty unless a size has bounds */
    struct fm_list label_hashes;  /* of lists of ascending uint32_t: one for each column, or none */
    /* One for each column, or none: a restricted one's ranges, as ascending pairs of doubles. */
    struct fm_list domains;
    double class_threshold;
    struct fm_list metadata; /* of fm_text: each key and then its value, by ascending key */
};

struct fm_signature_size {
    fm_text name, formula;
    int64_t least, most;
};

struct fm_signature_tensor {
    fm_text name;
    uint32_t dtype;       /* fm_dtype */
    struct fm_list shape; /* of int64_t */
};

struct fm_signature_column {
    fm_text name;
    uint32_t flags;        /* FM_COLUMN_* */
    struct fm_list labels; /* of fm_text */
};

struct fm_signature_fact {
    fm_text name;
    uint32_t reserved;
    uint64_t value;
};

enum { FM_CHECK_FROM_USER = 1 };

/* The header ends with an int64_t for each of the signature's sizes. An fm_check_tensor follows for
 * each input of the signature, then for each output. */
struct fm_check_header {
    uint32_t header_size;
    uint32_t flags;
    uint64_t batch;
    double rtol, atol;
    /* Bit i: it binds the index's variant i. 0 binds all, as does format 1, whose header ends here.
     */
    uint64_t variants;
};

struct fm_check_tensor {
    uint64_t offset, size; /* in the member; the offset is a multiple of 64 */
};

#endif
