#include "tests/support/guarded.h"

#include <sys/mman.h>
#include <unistd.h>

struct guarded guard(size_t size)
{
    size_t page = (size_t)getpagesize(), inner = (size + page - 1) / page * page;
    struct guarded guarded = {.length = inner + 2 * page};
    guarded.mapping = mmap(NULL, guarded.length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(guarded.mapping + page, inner, PROT_READ | PROT_WRITE);
    guarded.bytes = guarded.mapping + page + inner - size;
    return guarded;
}

void unguard(struct guarded guarded)
{
    munmap(guarded.mapping, guarded.length);
}
