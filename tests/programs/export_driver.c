/* Runs an exported model, named "model", on the tensors of case.h. It prints the variant, the
 * self-test's status and each output in hexadecimal. Without libc it prints by semihosting. */
#include <stdint.h>

#include "case.h"  /* exported */
#include "model.h" /* exported */

#if __STDC_HOSTED__
#include <stdio.h>

static void print(const char *text)
{
    fputs(text, stdout);
}
#else
enum { WRITE_TEXT = 4, EXIT = 0x18, EXIT_NORMALLY = 0x20026 };

static void ask_host(uintptr_t operation, uintptr_t argument)
{
    register uintptr_t r0 __asm__("r0") = operation, r1 __asm__("r1") = argument;
#ifdef __thumb__
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
#else
    __asm__ volatile("svc 0x123456" : "+r"(r0) : "r"(r1) : "memory");
#endif
}

static void print(const char *text)
{
    ask_host(WRITE_TEXT, (uintptr_t)text);
}

int main(void);

void _start(void)
{
#ifdef __thumb__
    *(volatile uint32_t *)0xe000ed88 |= 0xf << 20; /* CPACR: turn the FPU on */
    __asm__ volatile("dsb; isb");
#endif
    main();
    ask_host(EXIT, EXIT_NORMALLY);
}

/* A Cortex-M's first stack pointer and reset vector. */
__attribute__((section(".vectors"), used)) static const void *const vectors[] = {(void *)0x20080000,
                                                                                 (void *)_start};
#endif

/* A caller's flush-to-zero and rounding mode must not reach the model. Returns the register. */
static uintptr_t add_float_modes(int are_wanted)
{
#if defined(__x86_64__)
    uintptr_t mode = __builtin_ia32_stmxcsr() | (are_wanted ? 0xe040 : 0);
    __builtin_ia32_ldmxcsr(mode);
#elif defined(__aarch64__)
    uintptr_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    __asm__ volatile("msr fpcr, %0" : : "r"(mode |= are_wanted ? 0x01c00000 : 0));
#else
    uintptr_t mode;
    __asm__ volatile("vmrs %0, fpscr" : "=r"(mode));
    __asm__ volatile("vmsr fpscr, %0" : : "r"(mode |= are_wanted ? 0x01c00000 : 0));
    mode &= 0x0fffffff; /* without the flags of the last comparison */
#endif
    return mode;
}

static void print_bytes(const unsigned char *bytes, size_t size)
{
    static char text[3];
    for (size_t i = 0; i < size; i++) {
        text[0] = "0123456789abcdef"[bytes[i] >> 4];
        text[1] = "0123456789abcdef"[bytes[i] & 15];
        print(text);
    }
    print("\n");
}

int main(void)
{
    static unsigned char scratch[1 + MODEL_SCRATCH_SIZE + 1];
    const uintptr_t mode = add_float_modes(1);
    print(model_variant());
    print("\n");
    static unsigned char status[3];
    status[0] = (unsigned char)model_self_test(scratch + 1);
#ifdef MODEL_CONTRIBUTIONS
    status[1] = (unsigned char)model_predict_f64(inputs[0], BATCH, outputs[0], MODEL_CONTRIBUTIONS,
                                                 scratch + 1);
#else
    status[1] = (unsigned char)model_run(inputs, outputs, BATCH, scratch + 1);
#endif
    status[2] = scratch[0] | scratch[1 + MODEL_SCRATCH_SIZE] | (add_float_modes(0) != mode);
    print_bytes(status, sizeof status);
    for (size_t i = 0; i < MODEL_N_OUTPUTS; i++)
        print_bytes(outputs[i], output_sizes[i]);
    return 0;
}
