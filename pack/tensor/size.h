/* Sizes that are known only when a program is called.
 *
 * A size is an int64_t: a plain number, or a code for a polynomial in bounded symbols, whose
 * factors may also be quotients and minima of sizes. Equal polynomials have equal codes, so `==`
 * works on any size, and a size that can have only one value is that plain number. Everything else
 * goes through these functions: C's arithmetic on a code gives a number that the builder refuses.
 *
 * Codes last as long as the process. Only one thread may make them, while no other reads. */
#ifndef PACK_TENSOR_SIZE_H
#define PACK_TENSOR_SIZE_H

#include <stdbool.h>
#include <stdint.h>

enum { SIZE_MAX_SYMBOLS = 16, SIZE_MAX_TERMS = 24, SIZE_MAX_FACTORS = 8 };
/* The upper bound of an open symbol: a batch that may have any number of rows. */
#define SIZE_OPEN (INT64_C(1) << 40)

/* `slot` is its position among the sizes of a call. The name is copied. */
int64_t size_symbol(int slot, const char *name, int64_t least, int64_t most);

/* True for a code, for one that C's arithmetic has damaged, and for a result that was too long. */
static inline bool size_varies(int64_t size)
{
    return size >> 40 == 0x2a5c3b;
}
bool size_is_valid(int64_t size);  /* false for the last two of those */
unsigned size_slots(int64_t size); /* a bit for each symbol in it */
bool size_is_open(int64_t size);   /* it holds an open symbol */

int64_t size_add(int64_t a, int64_t b);
int64_t size_subtract(int64_t a, int64_t b);
int64_t size_multiply(int64_t a, int64_t b);
/* These round down and up. The divisor is at least 1. */
int64_t size_divide(int64_t a, int64_t b);
int64_t size_divide_up(int64_t a, int64_t b);
int64_t size_remainder(int64_t a, int64_t b);
bool size_divides(int64_t divisor, int64_t size); /* as polynomials */
int64_t size_min(int64_t a, int64_t b);
int64_t size_max(int64_t a, int64_t b);
int64_t size_clamp(int64_t size, int64_t low, int64_t high);
int64_t size_at_least(int64_t a, int64_t b); /* 1 where a >= b, and otherwise 0 */

/* Bounds, which may be wider than the truth. */
int64_t size_least(int64_t size);
int64_t size_most(int64_t size);
bool size_never_above(int64_t a, int64_t b); /* a <= b is certain */
/* Its value in an ordinary call. For choices that affect only speed. */
int64_t size_typical(int64_t size);
int64_t size_value(int64_t size, const int64_t *symbols); /* by slot */

/* If the size is factor * symbol + rest, where neither of those holds the symbol. */
bool size_split(int64_t size, int64_t symbol, int64_t *factor, int64_t *rest);

struct size_text {
    char text[96];
};
struct size_text size_text(int64_t size); /* "2*past + seq" */

/* What a code stands for. A sum's factors are codes of the other three kinds. */
struct size_form {
    enum size_kind { SIZE_SUM, SIZE_SYMBOL, SIZE_QUOTIENT, SIZE_MINIMUM } kind;
    int slot;
    int64_t operands[2]; /* of a symbol: its bounds */
    char name[64];
    int64_t n_terms;
    struct size_term {
        int64_t coefficient;
        int64_t factors[SIZE_MAX_FACTORS]; /* ascending, then zeros */
    } terms[SIZE_MAX_TERMS];
};
const struct size_form *size_form(int64_t size); /* NULL unless it is a valid code */

#endif
