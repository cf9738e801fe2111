#include "variants/entry/team.h"

#if __SIZEOF_POINTER__ == 8

enum {
    SHARES_A_THREAD = 4, /* so that a slow or late thread holds the others up little */
    MAX_SHARES = 1 << 12,
    IDLE_TURNS = 2000, /* a turn takes 10 to 50 ns */
};

/* In the team's `state`. The other members belong to whoever has taken a share. */
struct board {
    uint64_t open; /* the shares not yet taken: the first << 32, and the end */
    uint64_t unfinished;
    team_task *task;
    void *const *arguments;
    size_t n_shares;
};
_Static_assert(sizeof(struct board) <= sizeof((fm_team *)0)->state, "the board fits");

static void relax(void)
{
#ifdef __x86_64__
    __builtin_ia32_pause();
#else
    __builtin_arm_isb(15); /* `yield` takes no time on most cores */
#endif
}

static bool take_share(struct board *board, bool from_front)
{
    uint64_t open = __atomic_load_n(&board->open, __ATOMIC_RELAXED);
    while (open >> 32 != (uint32_t)open) {
        if (!__atomic_compare_exchange_n(&board->open, &open,
                                         from_front ? open + (UINT64_C(1) << 32) : open - 1, true,
                                         __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            continue;
        board->task(board->arguments, from_front ? open >> 32 : (uint32_t)open - 1,
                    board->n_shares);
        __atomic_fetch_sub(&board->unfinished, 1, __ATOMIC_RELEASE);
        return true;
    }
    return false;
}

void fm_team_run(fm_team *team, team_task *task, void *const *arguments, size_t most)
{
    if (!team || team->n_threads < 2 || most < 2) {
        task(arguments, 0, 1);
        return;
    }
    size_t count = team->n_threads < MAX_SHARES ? team->n_threads * SHARES_A_THREAD : MAX_SHARES;
    if (most < count)
        count = most < team->n_threads ? most : most - most % team->n_threads;
    struct board *board = (struct board *)team->state;
    board->task = task;
    board->arguments = arguments;
    board->n_shares = count;
    __atomic_store_n(&board->unfinished, count, __ATOMIC_RELAXED);
    __atomic_store_n(&board->open, count, __ATOMIC_RELEASE);
    while (take_share(board, true))
        continue;
    while (__atomic_load_n(&board->unfinished, __ATOMIC_ACQUIRE))
        relax();
}

bool fm_team_help(fm_team *team)
{
    bool helped = false;
    for (int idle = 0; idle < IDLE_TURNS; idle++) {
        while (take_share((struct board *)team->state, false)) {
            helped = true;
            idle = 0;
        }
        relax();
    }
    return helped;
}

#else

bool fm_team_help(fm_team *team)
{
    (void)team;
    return false;
}

#endif
