/* Host descriptions and processor names. */
#include <stdlib.h>
#include <string.h>

#include "dispatch/cli/host_description.h"
#include "dispatch/loader/host.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = calloc(size + 1, 1);
    struct described_host described = {0};
    fm_error error = {.size = sizeof error};
    memcpy(text, data, size);
    if (size < 40)
        host_from_cpu_name(text, &described.host, &error);
    error.message[0] = '\0';
    bool parsed = host_parse(text, size, &described, &error);
    if (parsed ? described.host.features & ~KNOWN_FEATURES : !error.message[0])
        abort();
    fm_host_fingerprint(&described.host);
    free(text);
    return 0;
}
