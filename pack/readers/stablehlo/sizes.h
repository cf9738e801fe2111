/* The symbolic sizes of the entry's arguments: their names, and the values that --dim gives. */
#ifndef PACK_READERS_STABLEHLO_SIZES_H
#define PACK_READERS_STABLEHLO_SIZES_H

#include "pack/readers/stablehlo/syntax.h"
#include "pack/source.h"
#include "pack/tensor/builder.h"

#define HLO_PLATFORM_INDEX "_platform_index"

struct hlo_sizes {
    const struct source *source;
    /* For each `?` of the arguments in turn, an expression such as "2*b + 1". */
    struct hlo_text *expressions;
    size_t count;
    const char *batch_name; /* the one size that stays open, or NULL */
};

/* Fails if a size that needs --dim lacks it, or --dim names a size that the program lacks. */
bool hlo_read_sizes(const struct hlo_region *entry, const struct source *source,
                    bool has_platform_index, struct hlo_sizes *sizes);
/* The value of expression `index`, or -1 if it is not a size. */
int64_t hlo_size(const struct hlo_sizes *sizes, size_t index, struct builder *b, int64_t batch);
const struct dim_option *hlo_dim_option(const struct source *source, struct hlo_text name);

#endif
