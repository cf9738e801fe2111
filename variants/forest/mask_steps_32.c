/* Masks of 256 rows. */
#define MASK_BYTES 32
#include "variants/forest/mask_steps_template.h"
