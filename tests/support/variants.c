#include "tests/support/variants.h"

#include <stdlib.h>

#include "pack/driver/pack.h"
#include "tests/support/test.h"

variant_set variants_to_test(void)
{
    variant_set set = variants_of_host();
    if (!set) {
        fputs("this host can run no variant\n", stderr);
        abort();
    }
    for (size_t row = 0; row < variant_count(); row++)
        if (!(set >> row & 1))
            test_skipped(variant_at(row)->target.name, "this host cannot run it");
    return set;
}
