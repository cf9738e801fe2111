/* How the threads of an fm_team divide a loop nest. The calling thread posts shares and takes them
 * from the front; helpers take them from the back. It waits only for shares that have been taken,
 * so a helper may come late or never. */
#ifndef VARIANTS_ENTRY_TEAM_H
#define VARIANTS_ENTRY_TEAM_H

#include <stdbool.h>

#include "fatmodel.h"

typedef void team_task(void *const *arguments, size_t share, size_t n_shares);

/* Runs the task in at most `most` shares. The team may be NULL. */
void fm_team_run(fm_team *team, team_task *task, void *const *arguments, size_t most);
/* Takes shares until none has come for a while. Returns whether it took any. */
bool fm_team_help(fm_team *team);

#endif
