/* Random programs give the interpreter's bits, in every form of code.
 * FATMODEL_TEST_GRAPHS=N tries more of them, and FATMODEL_TEST_PRINT=1 prints their IR. */
#include <inttypes.h>
#include <stdlib.h>

#include "tests/support/random_graph.h"
#include "tests/support/tensor_run.h"
#include "tests/support/test.h"

enum { USUAL_GRAPHS = 12, STEPS = 24 };

static void check_graph(uint64_t seed, struct arena *arena)
{
    struct error error = {""};
    struct random_graph known = {seed, STEPS, true, .arena = arena};
    struct builder *reference = tensor_builder(arena, &error);
    REQUIRE(build_random_graph(reference, 1, &known), "seed %" PRIu64 ": %s", seed, error.message);

    struct random_graph graph = {seed, STEPS, false, .arena = arena};
    struct source source = {
        .arena = arena, .error = &error, .print_ir = getenv("FATMODEL_TEST_PRINT") ? stderr : NULL};
    struct program program;
    REQUIRE(tensor_program(&(struct tensor_model){build_random_graph, .context = &graph}, &source,
                           &(struct build_options){0}, &program),
            "seed %" PRIu64 ": %s", seed, error.message);

    /* Each graph takes the usual form and one other. */
    struct code_forms all = forms_to_test();
    struct code_form forms[] = {all.at[0], all.at[1 + seed % (all.count - 1)]};
    for (size_t i = 0; i < 2; i++) {
        struct packed packed;
        if (!open_form(&program, forms[i], arena, &packed))
            continue;
        CHECK(runs_like_interpreter(&packed, graph.inputs, 1, reference, known.n_outputs,
                                    known.outputs, arena),
              "seed %" PRIu64 ", %s", seed, forms[i].name);
        packed_close(&packed);
    }
}

TEST(random_programs_match_the_interpreter)
{
    const char *wanted = getenv("FATMODEL_TEST_GRAPHS");
    uint64_t count = wanted ? strtoull(wanted, NULL, 10) : USUAL_GRAPHS;
    for (uint64_t i = 0; i < count; i++) {
        struct arena arena = {0};
        check_graph(test_seed() + i, &arena);
        arena_release(&arena);
    }
}
