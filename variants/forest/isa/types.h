/* The vectors that the primitives work on. */
#ifndef VARIANTS_FOREST_ISA_TYPES_H
#define VARIANTS_FOREST_ISA_TYPES_H

#include <stddef.h>

#include "variants/forest/layout.h"
#include "variants/vectors.h"

/* As many of the scan's lanes as fit in one register. */
enum { SCAN_PIECE_BYTES = NATIVE_BYTES < SCAN_LANES ? NATIVE_BYTES : SCAN_LANES };
typedef VECTOR(uint8_t, SCAN_PIECE_BYTES) scan_bytes;

enum { PERMUTE_WORDS = 16 };
typedef VECTOR(uint32_t, PERMUTE_WORDS) permute_words;

#endif
