#include <sys/mman.h>
#include <unistd.h>

#include "dispatch/loader/system/posix.h"
#include "variants/cpu_features.h"

enum {
    HUGE_PAGE = 2 << 20,
    HUGE_PAGE_PAYS_FROM = 288 << 10, /* bytes; `make bench-open` measures another value */
    POPULATE_WRITE = 23,             /* madvise's, from Linux 5.14; not every libc names it */
};

const fm_system fmi_this_system = FM_SYSTEM_LINUX;
const char fmi_memory_advice[] = "open the archive as a file";
const char fmi_file_advice[] = "put the archive on a mount without noexec";
const bool fmi_runs_code_from_files = true;

uint64_t fmi_read_features(void)
{
    return read_linux_features();
}

static size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

/* Returns the middle of three parts, after giving the other two back. */
static char *trim(char *pages, size_t length, size_t lead, size_t size)
{
    size_t end = lead + round_up(size, (size_t)sysconf(_SC_PAGESIZE));
    if (lead > 0)
        munmap(pages, lead);
    if (end < length)
        munmap(pages + end, length - end);
    return pages + lead;
}

/* Fresh small pages cost five times as much as reading into them, so a large copy starts on huge
 * pages where the system has them. What it does not need of the last one is given back. */
void *fmi_allocate_pages(size_t size)
{
    const int protection = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_ANONYMOUS;
    if (size < HUGE_PAGE_PAYS_FROM)
        return mmap(NULL, size, protection, flags | MAP_POPULATE, -1, 0);
    size_t length = round_up(size, HUGE_PAGE) + HUGE_PAGE;
    char *pages = mmap(NULL, length, protection, flags, -1, 0);
    if (pages == MAP_FAILED)
        return pages;
    size_t lead = -(uintptr_t)pages % HUGE_PAGE;
    (void)madvise(pages, length, MADV_HUGEPAGE);
    (void)madvise(pages + lead, size, POPULATE_WRITE);
    return trim(pages, length, lead, size);
}

bool fmi_make_executable(struct mapping *mapping)
{
    char *code = mapping->pages;
    if (mprotect(code, mapping->length, PROT_READ | PROT_EXEC) != 0)
        return false;
    __builtin___clear_cache(code, code + mapping->length);
    return true;
}
