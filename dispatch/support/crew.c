#include "dispatch/support/crew.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* A helper looks for work this many times, about 50 us each, before it sleeps: until the next call
 * or, within a call that has had nothing to share, for a nap. */
enum { IDLE_LOOKS = 6, NAP_NS = 1000000 };

struct crew {
    fm_team team;
    const fm_model *model;
    pid_t process; /* that has the threads; 0 before the first call */
    atomic_bool in_call, closing;
    pthread_mutex_t lock;
    pthread_cond_t call_begins;
    size_t n_started;
    pthread_t helpers[];
};

struct crew *crew_new(const fm_model *model, size_t n_threads)
{
    n_threads = n_threads < CREW_MAX_THREADS ? n_threads : CREW_MAX_THREADS;
    struct crew *crew = calloc(1, sizeof *crew + n_threads * sizeof(pthread_t));
    if (crew) {
        crew->model = model;
        crew->team.n_threads = n_threads;
    }
    return crew;
}

/* Returns whether it slept until a call began. */
static bool rest(struct crew *crew)
{
    if (crew->in_call) {
        nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
        return false;
    }
    pthread_mutex_lock(&crew->lock);
    if (!crew->in_call && !crew->closing)
        pthread_cond_wait(&crew->call_begins, &crew->lock);
    pthread_mutex_unlock(&crew->lock);
    return true;
}

static void *help(void *argument)
{
    struct crew *crew = argument;
    for (int idle = 0; !crew->closing;) {
        if (fm_help(crew->model, &crew->team))
            idle = 0;
        else if (++idle >= IDLE_LOOKS)
            idle = rest(crew) ? 0 : IDLE_LOOKS;
        sched_yield();
    }
    return NULL;
}

static void wake(struct crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    pthread_cond_broadcast(&crew->call_begins);
    pthread_mutex_unlock(&crew->lock);
}

/* A child of fork has none of the helpers, and may have the state of a call that was running. The
 * work of a helper that cannot be started falls to the others. */
static void start(struct crew *crew)
{
    crew->team = (fm_team){.n_threads = crew->team.n_threads};
    crew->process = getpid();
    crew->in_call = false;
    crew->n_started = 0;
    pthread_mutex_init(&crew->lock, NULL);
    pthread_cond_init(&crew->call_begins, NULL);
    while (crew->n_started + 1 < crew->team.n_threads &&
           pthread_create(&crew->helpers[crew->n_started], NULL, help, crew) == 0)
        crew->n_started++;
}

fm_team *crew_begin(struct crew *crew)
{
    if (crew && crew->process != getpid())
        start(crew);
    if (!crew || atomic_exchange(&crew->in_call, true))
        return NULL;
    wake(crew);
    return &crew->team;
}

void crew_end(fm_team *team)
{
    if (team)
        ((struct crew *)team)->in_call = false;
}

void crew_free(struct crew *crew)
{
    if (crew && crew->process == getpid()) {
        crew->closing = true;
        wake(crew);
        while (crew->n_started > 0)
            pthread_join(crew->helpers[--crew->n_started], NULL);
        pthread_cond_destroy(&crew->call_begins);
        pthread_mutex_destroy(&crew->lock);
    }
    free(crew);
}
