/* Timing in turns, against a clock that only the calls advance. */
#include <math.h>

#include "dispatch/cli/turns.h"
#include "tests/support/test.h"

static double clock_seconds, busy_from, busy_until;

static double now(void)
{
    return clock_seconds;
}

static void work(const void *seconds)
{
    bool is_busy = clock_seconds >= busy_from && clock_seconds < busy_until;
    clock_seconds += *(const double *)seconds * (is_busy ? 2 : 1);
}

TEST(a_long_busy_spell_changes_no_figure)
{
    static const double costs[] = {3e-6, 2e-4, 4e-3};
    for (int start = 0; start < 3; start++) {
        clock_seconds = 0;
        busy_from = 0.15 * start;
        busy_until = busy_from + 0.9; /* of 1.2 s in all */
        struct contender all[3] = {0};
        for (size_t i = 0; i < 3; i++)
            all[i] = (struct contender){.call = work, .context = &costs[i]};
        take_turns(all, 3, 0.4, now);
        for (size_t i = 0; i < 3; i++) {
            CHECK(fabs(all[i].best / costs[i] - 1) < 1e-6, "%g for %g", all[i].best, costs[i]);
            CHECK(all[i].spent >= 0.4 && all[i].spent < 0.41, "%g s were spent", all[i].spent);
        }
    }
}

TEST(each_gets_a_sample_however_short_the_time)
{
    static const double slow = 2, fast = 1e-6;
    clock_seconds = busy_from = busy_until = 0;
    struct contender both[] = {{.call = work, .context = &slow}, {.call = work, .context = &fast}};
    take_turns(both, 2, 1e-9, now);
    CU_ASSERT(both[0].best == slow && both[0].spent == slow);
    CU_ASSERT(fabs(both[1].best / fast - 1) < 1e-6);
}
