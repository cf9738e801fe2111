/* Makes a perfect hash table of each lookup, by hashing and displacing. */
#include <stdlib.h>

#include "pack/forest/plan/planner.h"

/* With three keys a bucket and a fifth of the slots free, a bucket takes some ten salts. */
enum { KEYS_A_BUCKET = 3, KEYS_A_FREE_SLOT = 4, MOST_SALTS = 1 << 16, MOST_DOUBLINGS = 4 };

struct bucket {
    uint32_t number, first, count; /* the keys ascend, so a bucket's lie together */
};

struct placement {
    const struct lookup *lookup;
    struct keyed_table table;
    uint32_t *salts;
    uint32_t *owners; /* for each slot: 0, or 1 + the position of its key */
};

static int largest_first(const void *a, const void *b)
{
    const struct bucket *x = a, *y = b;
    if (x->count != y->count)
        return x->count > y->count ? -1 : 1;
    return (x->number > y->number) - (x->number < y->number);
}

static bool try_salt(struct placement *p, struct bucket bucket, uint32_t salt)
{
    const uint64_t *keys = p->lookup->keys + bucket.first;
    for (uint32_t i = 0; i < bucket.count; i++) {
        uint32_t *owner = &p->owners[salted_slot(keys[i], salt, p->table.n_slots)];
        if (*owner) {
            while (i-- > 0)
                p->owners[salted_slot(keys[i], salt, p->table.n_slots)] = 0;
            return false;
        }
        *owner = 1 + bucket.first + i;
    }
    p->salts[bucket.number] = salt;
    return true;
}

static bool place_keys(struct placement *p, struct bucket *buckets)
{
    for (uint32_t i = 0; i < p->lookup->n_keys; i++) {
        uint32_t number = scaled_to(p->lookup->keys[i], p->table.n_buckets);
        if (buckets[number].count++ == 0)
            buckets[number] = (struct bucket){number, i, 1};
    }
    qsort(buckets, p->table.n_buckets, sizeof *buckets, largest_first);
    for (size_t i = 0; i < p->table.n_buckets && buckets[i].count; i++)
        for (uint32_t tried = 0; !try_salt(p, buckets[i], tried * 0x9e3779b1U); tried++)
            if (tried == MOST_SALTS)
                return false;
    return true;
}

/* A free slot holds the entry of an absent key, so it does not matter what key it seems to have. */
static void put_slots(struct planner *planner, struct placement *p)
{
    const struct lookup *lookup = p->lookup;
    struct buffer keys = {0}, entries = {0};
    for (size_t slot = 0; slot <= p->table.n_slots; slot++) {
        size_t position = p->owners[slot] ? p->owners[slot] - 1 : lookup->n_keys;
        BUFFER_ADD(&keys, uint64_t, p->owners[slot] ? lookup->keys[position] : 0);
        buffer_add(&entries, lookup->entries + position * lookup->width,
                   lookup->width * sizeof *lookup->entries);
    }
    p->table.parts = put_table(planner, lookup->parts, lookup->n_parts * sizeof *lookup->parts);
    p->table.salts = put_table(planner, p->salts, p->table.n_buckets * sizeof *p->salts);
    p->table.keys = put_buffer(planner, &keys);
    p->table.entries = put_buffer(planner, &entries);
}

static struct keyed_table plan_lookup(struct planner *planner, const struct lookup *lookup)
{
    struct placement p = {
        lookup, .table = {.n_parts = (uint32_t)lookup->n_parts, .width = (uint32_t)lookup->width}};
    bool is_placed = false;
    for (int doublings = 0; !is_placed && doublings <= MOST_DOUBLINGS; doublings++) {
        size_t room = lookup->n_keys << doublings;
        struct arena work = {0};
        p.table.n_buckets = (uint32_t)(room / KEYS_A_BUCKET + 1);
        p.table.n_slots = (uint32_t)(room + room / KEYS_A_FREE_SLOT + 1);
        struct bucket *buckets = arena_array(&work, p.table.n_buckets, sizeof *buckets);
        p.salts = arena_array(&work, p.table.n_buckets, sizeof *p.salts);
        p.owners = arena_array(&work, p.table.n_slots + 1, sizeof *p.owners);
        is_placed = buckets && p.salts && p.owners && place_keys(&p, buckets);
        if (is_placed)
            put_slots(planner, &p);
        arena_release(&work);
    }
    planner->tables.failed |= !is_placed;
    return p.table;
}

void plan_derived(struct planner *planner, const struct derived *derived)
{
    struct forest_tables *header = &planner->header;
    struct buffer tables = {0};
    for (size_t i = 0; i < derived->n_lookups && !planner->tables.failed; i++) {
        struct keyed_table table = plan_lookup(planner, &derived->lookups[i]);
        buffer_add(&tables, &table, sizeof table);
    }
    header->abilities = (header->abilities | CAN_DERIVE) & ~(uint32_t)CAN_SCORE_LONE_ROWS;
    header->derive.n_tables = (uint32_t)derived->n_lookups;
    header->derive.tables = put_buffer(planner, &tables);
    header->derive.n_numbers = (uint32_t)derived->n_numbers;
    header->derive.numbers =
        put_table(planner, derived->numbers, derived->n_numbers * sizeof *derived->numbers);
    header->derive.n_labels = (uint32_t)derived->n_labels;
    header->derive.labels =
        put_table(planner, derived->labels, derived->n_labels * sizeof *derived->labels);
}
