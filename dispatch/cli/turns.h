/* Times several calls in short turns, so that a busy spell of the machine falls on all alike. */
#ifndef DISPATCH_CLI_TURNS_H
#define DISPATCH_CLI_TURNS_H

#include <stddef.h>

/* Set the members above the gap and zero the rest. */
struct contender {
    void (*call)(const void *context);
    const void *context;

    double best; /* seconds a call. Whatever else the machine does can only add to a time */
    double spent;
    size_t doublings; /* of the calls in a sample */
};

/* Gives each contender about `seconds` by the clock `now`, and at least one sample. */
void take_turns(struct contender *contenders, size_t count, double seconds, double (*now)(void));

#endif
