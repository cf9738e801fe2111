#include <sched.h>
#include <unistd.h>

#include "dispatch/support/parallel.h"

size_t available_processors(void)
{
#ifdef CPU_COUNT /* macOS has no affinity */
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return (size_t)CPU_COUNT(&allowed);
#endif
    long count = sysconf(_SC_NPROCESSORS_ONLN);
    return count > 0 ? (size_t)count : 1;
}
