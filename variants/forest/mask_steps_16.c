/* Masks of 128 rows. */
#define MASK_BYTES 16
#include "variants/forest/mask_steps_template.h"
