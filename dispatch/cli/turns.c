#include "dispatch/cli/turns.h"

#include <stdbool.h>

#define SHORTEST_SAMPLE 1e-3 /* so that reading the clock does not count */
/* A turn's first sample finds the caches filled by another contender, so a turn holds several. */
#define TURN (5 * SHORTEST_SAMPLE)

static bool wants_more(const struct contender *contender, double until)
{
    return contender->best == 0 || contender->spent < until;
}

static void take_sample(struct contender *contender, double (*now)(void))
{
    size_t repeats = (size_t)1 << contender->doublings;
    double start = now();
    for (size_t i = 0; i < repeats; i++)
        contender->call(contender->context);
    double elapsed = now() - start, each = elapsed / (double)repeats;
    contender->spent += elapsed;
    if (elapsed < SHORTEST_SAMPLE)
        contender->doublings++;
    else if (contender->best == 0 || each < contender->best)
        contender->best = each;
}

/* The one that has had the least time, so that a slow one does not crowd out the others. */
static struct contender *next_in_line(struct contender *contenders, size_t count, double seconds)
{
    struct contender *next = NULL;
    for (size_t i = 0; i < count; i++)
        if (wants_more(&contenders[i], seconds) && (!next || contenders[i].spent < next->spent))
            next = &contenders[i];
    return next;
}

void take_turns(struct contender *contenders, size_t count, double seconds, double (*now)(void))
{
    for (struct contender *next; (next = next_in_line(contenders, count, seconds));) {
        double until = next->spent + TURN < seconds ? next->spent + TURN : seconds;
        while (wants_more(next, until))
            take_sample(next, now);
    }
}
