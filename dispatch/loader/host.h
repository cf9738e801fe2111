#ifndef DISPATCH_LOADER_HOST_H
#define DISPATCH_LOADER_HOST_H

#include "fatmodel.h"
#include "variants/cpu_features.h"

/* A program built against the first release passes a shorter fm_host. */
fm_system fmi_system_of(const fm_host *host);
/* Writes the features' names as "avx2, fma". */
void fmi_name_features(uint64_t features, char *text, size_t size);

#endif
