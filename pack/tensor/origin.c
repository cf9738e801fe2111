#include "pack/tensor/origin.h"

#include <ctype.h>
#include <string.h>

#include "pack/tensor/emit/emit.h"

enum { LISTED_NODES = 5 };

struct origin_label origin_label(const char *place)
{
    struct origin_label label = {{0}};
    char *out = label.text, *source_file = NULL;
    for (; place && *place && out < label.text + sizeof label.text - 1; place++) {
        bool plain = isascii(*place) && (isalnum(*place) || strchr("_./:-()", *place));
        if (*place == '/' && source_file)
            out = source_file; /* folders belong to the exporter's machine */
        else if (plain)
            *out++ = *place;
        else if (out > label.text && out[-1] != '_')
            *out++ = '_';
        if (*place == '(' || *place == ')')
            source_file = *place == '(' ? out : NULL;
    }
    *out = '\0';
    return label;
}

struct ranking {
    struct cost {
        const char *place;
        double work;
    } most[LISTED_NODES], latest;
    double total;
};

static void rank_latest(struct ranking *ranking)
{
    struct cost cost = ranking->latest;
    for (int i = 0; cost.place && i < LISTED_NODES; i++) {
        struct cost other = ranking->most[i];
        if (cost.work > other.work || cost.place == other.place) {
            ranking->most[i] = cost.work > other.work ? cost : other;
            cost = cost.place == other.place ? (struct cost){0} : other;
        }
    }
}

/* A loop's body counts once, since its number of turns is not known. */
static void rank_steps(const struct block *block, struct ranking *ranking)
{
    for (const struct step *step = block->first; step; step = step->next) {
        double work = step->kind == STEP_NEST ? (double)nest_work(step->nest) : 0;
        if (step->origin != ranking->latest.place) {
            rank_latest(ranking);
            ranking->latest = (struct cost){step->origin, 0};
        }
        ranking->latest.work += work;
        ranking->total += work;
        for (size_t i = 0; i < step->n_blocks; i++)
            rank_steps(&step->blocks[i], ranking);
    }
}

bool add_costliest_nodes(const struct schedule *schedule, struct arena *arena,
                         struct program *program)
{
    struct ranking ranking = {0};
    rank_steps(&schedule->body, &ranking);
    rank_latest(&ranking);
    struct fact *facts = arena_array(arena, program->n_facts + LISTED_NODES, sizeof *facts);
    if (!facts)
        return false;
    program->facts = memcpy(facts, program->facts, program->n_facts * sizeof *facts);
    for (const struct cost *cost = ranking.most; cost < ranking.most + LISTED_NODES; cost++) {
        uint64_t percent = cost->place ? (uint64_t)(100 * cost->work / ranking.total + 0.5) : 0;
        if (!percent)
            break;
        const char *name = arena_format(arena, "work_percent:%s", origin_label(cost->place).text);
        if (!name)
            return false;
        facts[program->n_facts++] = (struct fact){name, percent};
    }
    return true;
}
