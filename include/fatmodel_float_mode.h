/* The caller may have left flush-to-zero, another rounding mode or a trap on. Reading the control
 * register is cheap and writing it is not, so it is written only when it differs.
 * FLOAT_MODE_BITS are those that change results or trap. All others stay as they are: a Cortex-M55
 * keeps the state of its loops among them. */
#ifndef FATMODEL_FLOAT_MODE_H
#define FATMODEL_FLOAT_MODE_H

#include <stdint.h>

#if defined(__x86_64__)
/* MXCSR: denormals are zero (6), masks of traps (7 to 12), rounding (13, 14), flush to zero (15).
 */
enum { FLOAT_MODE_DEFAULT = 0x1f80, FLOAT_MODE_BITS = 0xffc0 };

static inline uint64_t get_float_mode(void)
{
    uint32_t mxcsr;
    __asm__ volatile("stmxcsr %0" : "=m"(mxcsr));
    return mxcsr;
}

static inline void set_float_mode(uint64_t mode)
{
    uint32_t mxcsr = (uint32_t)mode;
    __asm__ volatile("ldmxcsr %0" : : "m"(mxcsr) : "memory");
}
#elif defined(__aarch64__)
/* FPCR: FIZ, AH and NEP (0 to 2), traps (8 to 12, 15), EBF (13), FZ16 (19), rounding (22, 23), and
 * FZ, DN and AHP (24 to 26). */
enum { FLOAT_MODE_DEFAULT = 0, FLOAT_MODE_BITS = 0x07c8bf07 };

static inline uint64_t get_float_mode(void)
{
    uint64_t fpcr;
    __asm__ volatile("mrs %0, fpcr" : "=r"(fpcr));
    return fpcr;
}

static inline void set_float_mode(uint64_t mode)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}
#elif defined(__arm__) && defined(__ARM_FP)
/* Only exported models run here. FPSCR has FPCR's modes from bit 8 on, but for EBF. */
enum { FLOAT_MODE_DEFAULT = 0, FLOAT_MODE_BITS = 0x07c89f00 };

static inline uint64_t get_float_mode(void)
{
    uint32_t fpscr;
    __asm__ volatile("vmrs %0, fpscr" : "=r"(fpscr));
    return fpscr;
}

static inline void set_float_mode(uint64_t mode)
{
    __asm__ volatile("vmsr fpscr, %0" : : "r"((uint32_t)mode) : "memory");
}
#else
/* No variant runs here; the loader can still inspect and select. */
enum { FLOAT_MODE_DEFAULT = 0, FLOAT_MODE_BITS = 0 };

static inline uint64_t get_float_mode(void)
{
    return FLOAT_MODE_DEFAULT;
}

static inline void set_float_mode(uint64_t mode)
{
    (void)mode;
}
#endif

static inline int is_default_float_mode(uint64_t mode)
{
    return (mode & FLOAT_MODE_BITS) == FLOAT_MODE_DEFAULT;
}

/* Returns the caller's mode, for leave_default_float_mode. */
static inline uint64_t enter_default_float_mode(void)
{
    uint64_t mode = get_float_mode();
    if (__builtin_expect(!is_default_float_mode(mode), 0))
        set_float_mode((mode & ~(uint64_t)FLOAT_MODE_BITS) | FLOAT_MODE_DEFAULT);
    return mode;
}

static inline void leave_default_float_mode(uint64_t mode)
{
    if (__builtin_expect(!is_default_float_mode(mode), 0))
        set_float_mode(mode);
}

#endif
