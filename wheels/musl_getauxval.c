/* On Arm, gcc's helpers for atomics call getauxval by a name that musl's shared library hides. */
#include <sys/auxv.h>

unsigned long hidden_getauxval(unsigned long type) __asm__("__getauxval");
unsigned long hidden_getauxval(unsigned long type)
{
    return getauxval(type);
}
