#ifndef TESTS_SUPPORT_VARIANTS_H
#define TESTS_SUPPORT_VARIANTS_H

#include "variants/target.h"

/* The rows of the variant table that this host can run, which are never none. The test reports
 * each other row as skipped. */
variant_set variants_to_test(void);

#endif
