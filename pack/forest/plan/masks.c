/* The tables of the mask kernel: stages, their runs, and each tree's ops. */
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
    /* Straight-line code costs a leaf about 0.15 ms to pack and 32 bytes of archive, in all
     * variants together. At this size that about doubles the time of packing. */
    MOST_STRAIGHT_LEAVES = 8192,
};
_Static_assert(FIRST_MASK + STAGE_MASKS + MOST_MASKS_A_TREE <= UINT16_MAX, "masks are 16 bits");

static const struct top_limits top_limits = {MAX_EXITS, true, MOST_MASKS_A_TREE, most_masks_of};

/* An op of the group in hand. Slots get their places when it ends. */
struct group_op {
    uint32_t earlier, turn; /* a mask; `earlier` may be FIRST_SLOT + the index of a slot's op */
    uint32_t n_turns;       /* that it ANDs */
};

struct mask_plan {
    struct planner *planner;
    struct stage_masks masks;
    struct mask_tree *trees;
    struct mask_cost cost;
    struct buffer runs; /* of the stage in hand */

    /* The group: trees whose slots are filled together, to hide the delay from a store to its load.
     */
    struct mask_tree *leader;
    struct group_op slots[MAX_SLOTS];
    size_t n_slots;
    struct buffer exits; /* struct mask_op, not yet scaled */
};

static struct mask_op placed_op(const uint16_t *places, uint32_t earlier, uint32_t turn)
{
    if (earlier >= FIRST_SLOT && earlier < FIRST_MASK)
        earlier = FIRST_SLOT + places[earlier - FIRST_SLOT];
    return (struct mask_op){earlier * MASK_SCALE, turn * MASK_SCALE};
}

/* Slots of fewer turns come first, so each follows the one that it reads, and seldom closely. */
static void end_group(struct mask_plan *plan, struct mask_tree *end)
{
    struct mask_op ops[MAX_SLOTS] = {{0}};
    uint16_t places[MAX_SLOTS], next = 0;
    for (uint32_t n_turns = 2; next < plan->n_slots; n_turns++)
        for (size_t i = 0; i < plan->n_slots; i++)
            if (plan->slots[i].n_turns == n_turns) {
                places[i] = next;
                ops[next++] = placed_op(places, plan->slots[i].earlier, plan->slots[i].turn);
            }
    size_t n_slots = round_up(plan->n_slots, SLOT_BATCH);
    plan->leader->n_slots = (uint32_t)n_slots;
    plan->leader->slots = put_table(plan->planner, ops, n_slots * sizeof *ops);

    struct mask_op *exits = (struct mask_op *)plan->exits.bytes;
    for (size_t i = 0; i < plan->exits.size / sizeof *exits; i++)
        exits[i] = placed_op(places, exits[i].earlier, exits[i].turn);
    uint32_t start = put_buffer(plan->planner, &plan->exits);
    for (struct mask_tree *tree = plan->leader; tree < end; tree++)
        tree->exits += tree->kind == TOP_SYMMETRIC ? 0 : start;
    plan->leader = NULL;
    plan->n_slots = 0;
}

/* A mask that holds the result of `op`. Trees often start alike, and then share slots. */
static uint32_t mask_of(struct mask_plan *plan, struct group_op op)
{
    if (op.n_turns < 2)
        return op.turn;
    size_t i = 0;
    while (i < plan->n_slots &&
           (plan->slots[i].earlier != op.earlier || plan->slots[i].turn != op.turn))
        i++;
    if (i == plan->n_slots)
        plan->slots[plan->n_slots++] = op;
    return (uint32_t)(FIRST_SLOT + i);
}

static void add_ops(struct mask_plan *plan, const struct top *top, struct mask_tree *tree)
{
    if (plan->leader && plan->n_slots + top->n_splits > GROUP_SLOTS)
        end_group(plan, tree);
    if (!plan->leader)
        plan->leader = tree;
    /* Parents come first. Exits past the last are open to no row. */
    struct group_op ops[MAX_EXITS] = {{MASK_ALL, MASK_ALL, 0}};
    for (const struct top_split *split = top->splits; split < top->splits + top->n_splits; split++)
        ops[split->middle] = (struct group_op){mask_of(plan, ops[split->low]),
                                               plan->masks.condition_mask[split->condition],
                                               ops[split->low].n_turns + 1};
    tree->n_exits = (uint16_t)(top->n_splits + 1);
    tree->exits = (uint32_t)plan->exits.size;
    size_t n_ops = round_up(tree->n_exits, EXIT_BATCH);
    for (size_t exit = n_ops; exit-- > 0;)
        BUFFER_ADD(&plan->exits, struct mask_op, ops[exit].earlier, ops[exit].turn);
    plan->cost.per_block += BLOCK_SLOT_CYCLES * (double)n_ops;
}

static void add_straight_tree(struct mask_plan *plan, struct top *top, struct straight_tree *tree)
{
    struct straight_split *splits =
        arena_array(plan->planner->results, top->n_splits, sizeof *splits);
    plan->planner->tables.failed |= !splits;
    if (top->kind != TOP_SYMMETRIC)
        sort_splits(top);
    for (size_t i = 0; splits && i < top->n_splits; i++) {
        const struct top_split *split = &top->splits[i];
        splits[i] = (struct straight_split){plan->masks.condition_mask[split->condition],
                                            split->low, split->middle, split->high};
    }
    *tree = (struct straight_tree){top->n_splits, splits, top->kind == TOP_SYMMETRIC};
}

static void add_to_run(struct mask_plan *plan, size_t index, bool takes_general_path)
{
    const struct flat_tree *tree = &plan->planner->flat.trees[index];
    uint16_t leaves = takes_general_path ? 0 : (uint16_t)tree->n_leaves;
    struct run *last =
        plan->runs.size ? (struct run *)(plan->runs.bytes + plan->runs.size) - 1 : NULL;
    if (!last || !leaves || !last->most_leaves || last->n_trees >= longest_run(plan->planner) ||
        tree[-1].source->first_output != tree->source->first_output ||
        tree->first_leaf + leaves - tree[-last->n_trees].first_leaf > RUN_LEAVES) {
        BUFFER_ADD(&plan->runs, struct run, .n_trees = 1, .most_leaves = leaves);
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
        tree->exits = put_table(planner, levels, (top.n_splits + 7) / 8 * 8 * sizeof *levels);
        planner->header.abilities |= CAN_MASK_SYMMETRIC;
    } else {
        add_ops(plan, &top, tree);
    }
    if (planner->straight_trees)
        add_straight_tree(plan, &top, &planner->straight_trees[index]);
    if (top.kind == TOP_PARTIAL) {
        tree->below = put_table(planner, top.exits, tree->n_exits * sizeof *top.exits);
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
    if (plan->leader)
        end_group(plan, plan->trees + end);
    stage->n_runs = (uint32_t)(plan->runs.size / sizeof(struct run));
    struct run *run = (struct run *)plan->runs.bytes;
    for (size_t i = 0; flat->source->leaf_step && i < stage->n_runs; first += run[i++].n_trees)
        if (run[i].most_leaves && run[i].most_leaves <= MOST_FIXED_LEAVES)
            run[i].fixed = plan_digits(plan->planner, first, run[i]);
    stage->runs = put_buffer(plan->planner, &plan->runs);
    return end;
}

/* Symmetric trees have no ops to save, and walks below the tops would take most of the time. */
static bool suits_straight_code(const struct flat_forest *flat)
{
    bool has_ops = false;
    for (const struct flat_tree *tree = flat->trees; tree < flat->trees + flat->n_trees; tree++) {
        if (tree->n_leaves > MAX_EXITS)
            return false;
        has_ops |= tree->n_leaves != UINT32_C(1) << tree->symmetric_depth;
    }
    return has_ops && flat->n_leaves <= MOST_STRAIGHT_LEAVES;
}

struct mask_cost plan_masks(struct planner *planner)
{
    size_t n_trees = planner->flat.n_trees;
    struct mask_plan plan = {.planner = planner, .cost.per_block = BLOCK_FIXED_CYCLES};
    plan.trees = working_array(planner, n_trees, sizeof *plan.trees);
    if (!plan.trees || !stage_masks_start(planner, &plan.masks))
        return plan.cost;
    if (planner->header.block_rows == BLOCK_ROWS && suits_straight_code(&planner->flat)) {
        planner->straight_trees =
            arena_array(planner->results, n_trees, sizeof(struct straight_tree));
        planner->tables.failed |= !planner->straight_trees;
    }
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
