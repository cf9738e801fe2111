/* Debian's static libraries are compiled for glibc 2.36. This is what they use that 2.28 lacks. */
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>

#pragma clang diagnostic ignored "-Wmissing-prototypes"
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the names are glibc's

/* Zero is always safe: libstdc++ then counts references atomically. */
char __libc_single_threaded;

/* Only for unwinding. Nothing in the packer catches an exception, so one ends it either way. */
int _dl_find_object(void *address, void *result)
{
    (void)address, (void)result;
    return -1;
}

// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

/* Only for LLVM's timing reports. */
struct mallinfo2 {
    size_t counters[10];
} mallinfo2(void)
{
    return (struct mallinfo2){{0}};
}

void arc4random_buf(void *buffer, size_t size) // NOLINT(readability-inconsistent-declaration-*)
{
    if (getrandom(buffer, size, 0) != (ssize_t)size)
        abort();
}

uint32_t arc4random(void)
{
    uint32_t value;
    arc4random_buf(&value, sizeof value);
    return value;
}
