#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

#include "dispatch/support/cpu_quota.h"
#include "dispatch/support/parallel.h"

static size_t allowed_processors(void)
{
#ifdef CPU_COUNT /* macOS has no affinity */
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return (size_t)CPU_COUNT(&allowed);
#endif
    long count = sysconf(_SC_NPROCESSORS_ONLN);
    return count > 0 ? (size_t)count : 1;
}

size_t available_processors(void)
{
    /* Read once, as that takes as long as a small prediction. SIZE_MAX stands for none. */
    static atomic_size_t quota;
    if (quota == 0) {
        size_t found = cpu_quota("");
        quota = found ? found : SIZE_MAX;
    }
    size_t allowed = allowed_processors();
    return allowed < quota ? allowed : quota;
}
