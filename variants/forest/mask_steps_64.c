/* Masks of 512 rows. */
#define MASK_BYTES 64
#include "variants/forest/mask_steps_template.h"
