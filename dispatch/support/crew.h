/* Threads that help with a model's calls, for the loader's clients. They start with the first call,
 * sleep between calls, and start anew in a forked child. */
#ifndef DISPATCH_SUPPORT_CREW_H
#define DISPATCH_SUPPORT_CREW_H

#include "fatmodel.h"

enum { CREW_MAX_THREADS = 1024 };

struct crew;

/* `n_threads` counts the caller's. NULL when memory runs out. */
struct crew *crew_new(const fm_model *model, size_t n_threads);
/* No call may be running. Takes NULL too. */
void crew_free(struct crew *crew);

/* The team to pass to fm_run_sized, or NULL if `crew` is NULL or in another call. Two threads may
 * not be in crew_begin at once. Pass its result to crew_end. */
fm_team *crew_begin(struct crew *crew);
void crew_end(fm_team *team);

#endif
