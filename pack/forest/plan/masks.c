/* The tables of the mask kernel: stages, their runs, and each tree's ops. */
#include <stdlib.h>

#include "pack/forest/plan/stage_masks.h"
#include "pack/forest/plan/top.h"

enum {
    /* In masks, as most_masks_of() counts them. A stage takes trees until it has STAGE_MASKS, about
     * 2 MiB. Larger stages bin less often, and smaller ones stay in cache: compare values on the
     * largest forests of `make bench-forests bench-shapes`. Its last tree may add the second. */
    STAGE_MASKS = 32000,
    MOST_MASKS_A_TREE = 30000,
    /* Slots and leaves that are in use together should fit the first-level cache: these are
     * 8 KiB of the widest masks, and 16 KiB of doubles. */
    GROUP_SLOTS = 128,
    RUN_LEAVES = 2048,
};
_Static_assert(FIRST_MASK + STAGE_MASKS + MOST_MASKS_A_TREE <= UINT16_MAX, "masks are 16 bits");

static const struct top_limits top_limits = {MAX_EXITS, true, MOST_MASKS_A_TREE, most_masks_of};

struct ranked_op {
    struct split_op op;
    uint32_t rank;
};

struct mask_plan {
    struct planner *planner;
    struct stage_masks masks;
    struct mask_tree *trees;
    struct mask_cost cost;
    struct buffer runs, ops; /* of the stage in hand */

    /* The group: trees whose ops are interleaved, to hide the delay from a store to its load. */
    struct mask_tree *leader;
    struct ranked_op group[MAX_SLOTS];
    size_t group_slots;
};

static int compare_ranks(const void *a, const void *b)
{
    uint32_t x = ((const struct ranked_op *)a)->rank, y = ((const struct ranked_op *)b)->rank;
    return (x > y) - (x < y);
}

static void end_group(struct mask_plan *plan)
{
    if (!plan->leader)
        return;
    qsort(plan->group, plan->group_slots, sizeof *plan->group, compare_ranks);
    while (plan->group_slots % OP_BATCH)
        plan->group[plan->group_slots++].op =
            (struct split_op){.self = (MAX_SLOTS - 1) * SLOT_SCALE};
    for (size_t i = 0; i < plan->group_slots; i++)
        buffer_add(&plan->ops, &plan->group[i].op, sizeof(struct split_op));
    plan->leader->n_ops = (uint16_t)plan->group_slots;
    plan->leader = NULL;
    plan->group_slots = 0;
}

static uint16_t scaled_slot(const struct mask_tree *tree, size_t exit)
{
    if (exit == 0)
        return SLOT_ALL * SLOT_SCALE;
    if (exit == tree->n_exits)
        return SLOT_NONE * SLOT_SCALE;
    return (uint16_t)((tree->first_slot + exit - 1) * SLOT_SCALE);
}

static void add_ops(struct mask_plan *plan, const struct top *top, struct mask_tree *tree)
{
    size_t n_slots = top->n_splits | 7;
    if (plan->group_slots + n_slots > GROUP_SLOTS)
        end_group(plan);
    if (!plan->leader)
        plan->leader = tree;
    tree->n_exits = (uint16_t)(top->n_splits + 1);
    tree->first_slot = (uint16_t)(FIRST_SLOT + plan->group_slots);
    for (size_t i = 0; i < n_slots; i++) {
        /* Slots past the last exit are cleared: no row gets there. */
        struct ranked_op ranked = {.op.self = (uint16_t)((tree->first_slot + i) * SLOT_SCALE)};
        if (i < top->n_splits) {
            const struct top_split *split = &top->splits[i];
            ranked.op = (struct split_op){
                scaled_slot(tree, split->middle), scaled_slot(tree, split->low),
                scaled_slot(tree, split->high), plan->masks.condition_mask[split->condition]};
            ranked.rank = (uint32_t)split->depth << 16;
        }
        ranked.rank |= ranked.op.self;
        plan->group[plan->group_slots++] = ranked;
    }
    plan->cost.per_block += BLOCK_SLOT_CYCLES * (double)n_slots;
}

static void add_to_run(struct mask_plan *plan, size_t index, bool takes_general_path)
{
    const struct flat_tree *tree = &plan->planner->flat.trees[index];
    uint16_t leaves = takes_general_path ? 0 : (uint16_t)tree->n_leaves;
    struct run *last =
        plan->runs.size ? (struct run *)(plan->runs.bytes + plan->runs.size) - 1 : NULL;
    if (!last || !leaves || !last->most_leaves || last->n_trees == RUN_TREES ||
        tree[-1].source->first_output != tree->source->first_output ||
        tree->first_leaf + leaves - tree[-last->n_trees].first_leaf > RUN_LEAVES) {
        BUFFER_ADD(&plan->runs, struct run, 1, leaves);
        return;
    }
    last->n_trees++;
    last->most_leaves = leaves > last->most_leaves ? leaves : last->most_leaves;
}

static void add_tree(struct mask_plan *plan, size_t index)
{
    struct planner *planner = plan->planner;
    const struct flat_tree *source = &planner->flat.trees[index];
    struct mask_tree *tree = &plan->trees[index];
    struct top top;
    choose_top(&planner->flat, source, &top_limits, &top);
    tree->kind = (uint16_t)top.kind;
    if (top.kind == TOP_SYMMETRIC) {
        uint16_t levels[MAX_SYMMETRIC_DEPTH] = {MASK_NONE};
        for (size_t level = 0; level < top.n_splits; level++)
            levels[top.n_splits - 1 - level] =
                plan->masks.condition_mask[top.splits[level].condition];
        tree->n_exits = (uint16_t)top.n_splits;
        tree->extra = put_table(planner, levels, (top.n_splits + 7) / 8 * 8 * sizeof *levels);
        planner->header.abilities |= CAN_MASK_SYMMETRIC;
    } else {
        add_ops(plan, &top, tree);
    }
    if (top.kind == TOP_PARTIAL) {
        tree->extra = put_table(planner, top.exits, tree->n_exits * sizeof *top.exits);
        planner->header.abilities |= CAN_MASK_DEEP;
    }
    add_to_run(plan, index,
               top.kind == TOP_PARTIAL || source->n_leaves > MAX_EXITS ||
                   (planner->header.abilities & (CAN_VECTOR_LEAVES | CAN_SPECIAL_LEAVES)));
    plan->cost.per_block += BLOCK_TREE_CYCLES;
    plan->cost.per_row += MASK_ADD_CYCLES + walk_step_cost(&planner->flat) * top.steps_below;
}

/* Returns the first tree that it leaves for the next stage. */
static size_t plan_stage(struct mask_plan *plan, size_t first, struct stage *stage)
{
    const struct flat_forest *flat = &plan->planner->flat;
    size_t end = first;
    for (; end < flat->n_trees && plan->masks.most_masks < STAGE_MASKS; end++) {
        struct top top;
        choose_top(flat, &flat->trees[end], &top_limits, &top);
        for (size_t i = 0; i < top.n_splits; i++)
            stage_masks_add(flat, &plan->masks, top.splits[i].condition);
    }
    stage_masks_finish(plan->planner, &plan->masks, stage, &plan->cost);
    for (size_t i = first; i < end; i++)
        add_tree(plan, i);
    end_group(plan);
    stage->n_runs = (uint32_t)(plan->runs.size / sizeof(struct run));
    stage->runs = put_buffer(plan->planner, &plan->runs);
    stage->ops = put_buffer(plan->planner, &plan->ops);
    return end;
}

struct mask_cost plan_masks(struct planner *planner)
{
    size_t n_trees = planner->flat.n_trees;
    struct mask_plan plan = {.planner = planner, .cost.per_block = BLOCK_FIXED_CYCLES};
    plan.trees = working_array(planner, n_trees, sizeof *plan.trees);
    if (!plan.trees || !stage_masks_start(planner, &plan.masks))
        return plan.cost;
    struct buffer stages = {0};
    for (size_t next = 0; next < n_trees; planner->header.n_stages++) {
        struct stage stage = {0};
        next = plan_stage(&plan, next, &stage);
        buffer_add(&stages, &stage, sizeof stage);
    }
    planner->header.stages = put_buffer(planner, &stages);
    planner->header.mask_trees = put_table(planner, plan.trees, n_trees * sizeof *plan.trees);
    planner->header.abilities |= CAN_MASK;
    return plan.cost;
}
