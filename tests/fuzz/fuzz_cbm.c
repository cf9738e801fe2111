#include "tests/support/read_forest.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_forest_reader(data, size, FORMAT_CBM, "CatBoost");
}
