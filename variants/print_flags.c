/* A build tool: prints clang's flags for one kind of target, from the variant table. */
#include <stdio.h>
#include <string.h>

#include "variants/target.h"

static void print_variant(const struct variant *variant)
{
    const struct target *target = &variant->target;
    printf("--target=%s -DFM_VECTOR_BYTES=%u -DFM_HAS_FMA=%d -mtune=%s", target->triple,
           target->vector_bytes, target->has_fma, target->tune);
    if (variant->arch == TARGET_X86_64)
        printf(" -mprefer-vector-width=%u", 8 * target->vector_bytes);
    else
        printf(" -mno-outline-atomics");
    /* As conform_function() does, for the helpers that are built to machine code beforehand. */
    printf(" -mno-red-zone -fstack-clash-protection");
    const struct feature_string features = target_feature_string(target);
    for (const char *next = features.text; *next;) {
        size_t length = strcspn(next, ",");
        printf(" -Xclang -target-feature -Xclang %.*s", (int)length, next);
        next += length + (next[length] == ',');
    }
    putchar('\n');
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    if (!strcmp(argv[1], "arm32")) {
        puts("--target=armv6-linux-gnueabihf -mfpu=vfp -DFM_VECTOR_BYTES=0 -DFM_HAS_FMA=0");
        return 0;
    }
    const struct variant *variant = variant_find(argv[1]);
    if (!variant)
        return 1;
    print_variant(variant);
    return 0;
}
