/* Features and executable pages on macOS. */
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysctl.h>

#include "dispatch/loader/system/macos_features.h"
#include "dispatch/loader/system/posix.h"

/* From <libkern/OSCacheControl.h>, which cross compilers lack. */
void sys_icache_invalidate(void *start, size_t size);

const fm_system fmi_this_system = FM_SYSTEM_MACOS;
const char fmi_memory_advice[] = "give the program the entitlement com.apple.security.cs.allow-jit";
const char fmi_file_advice[] = "give the program the entitlement com.apple.security.cs.allow-jit";
/* An archive has no code signature, for lack of which the system may end the process. */
const bool fmi_runs_code_from_files = false;

static bool is_set(const char *name)
{
    int value = 0;
    size_t size = sizeof value;
    return sysctlbyname(name, &value, &size, NULL, 0) == 0 && value != 0;
}

uint64_t fmi_read_features(void)
{
#if defined(__x86_64__)
    char release[32] = "";
    size_t size = sizeof release - 1;
    (void)sysctlbyname("kern.osrelease", release, &size, NULL, 0);
    const struct cpuid_answers answers = read_cpuid();
    return features_of_intel_mac(&answers, release, is_set);
#else
    return features_of_arm_mac(is_set);
#endif
}

void *fmi_allocate_pages(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
}

#if defined(__x86_64__)
enum { JIT_PROTECTION = PROT_READ | PROT_WRITE };

static bool fill_jit_pages(void *pages, const void *code, size_t size)
{
    memcpy(pages, code, size);
    return mprotect(pages, size, PROT_READ | PROT_EXEC) == 0;
}
#else
/* On Apple silicon such pages are, for each thread, either writable or executable, never both. */
enum { JIT_PROTECTION = PROT_READ | PROT_WRITE | PROT_EXEC };

static bool fill_jit_pages(void *pages, const void *code, size_t size)
{
    pthread_jit_write_protect_np(false);
    memcpy(pages, code, size);
    pthread_jit_write_protect_np(true);
    return true;
}
#endif

/* The hardened runtime runs unsigned code only from MAP_JIT pages, so the code moves to those. */
bool fmi_make_executable(struct mapping *mapping)
{
    struct mapping written = *mapping;
    void *pages =
        mmap(NULL, written.length, JIT_PROTECTION, MAP_PRIVATE | MAP_ANON | MAP_JIT, -1, 0);
    if (pages == MAP_FAILED)
        return false;
    *mapping = (struct mapping){pages, written.length, pages};
    bool filled = fill_jit_pages(pages, written.pages, written.length);
    sys_icache_invalidate(pages, written.length);
    fmi_unmap(&written);
    return filled;
}
