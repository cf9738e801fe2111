/* Vector types and loop hints, in clang's syntax, for any instruction set. */
#ifndef VARIANTS_VECTORS_H
#define VARIANTS_VECTORS_H

#define INLINE static inline __attribute__((always_inline))
/* Loops that are already shaped by hand; more unrolling only costs code and pack time. */
#define PLAIN_LOOP _Pragma("clang loop unroll(disable) vectorize(disable) interleave(disable)")
#define VECTOR_LOOP _Pragma("clang loop unroll(disable) interleave_count(1)")
#define UNROLLED _Pragma("clang loop unroll(full)")
#define VECTOR(type, lanes)                                                                        \
    __attribute__((vector_size(sizeof(type) * (lanes)), aligned(1), may_alias)) type

#define NAN_LANES(vector) ((vector) != (vector)) // NOLINT(misc-redundant-expression)

#if FM_VECTOR_BYTES > 16
#define NATIVE_BYTES FM_VECTOR_BYTES
#else
#define NATIVE_BYTES 16
#endif

#endif
