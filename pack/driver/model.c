#include "pack/driver/model.h"

#include <unistd.h>

#include "pack/base/file.h"
#include "pack/base/progress.h"
#include "pack/driver/variants.h"
#include "pack/forest/fixed_point.h"
#include "pack/forest/program.h"
#include "pack/llvm_ir/program.h"
#include "pack/readers/detect.h"
#include "pack/readers/onnx/reader.h"
#include "pack/readers/pipeline/pipeline.h"
#include "pack/readers/stablehlo/reader.h"
#include "pack/tensor/program.h"

/* A SavedModel and MLflow's model are folders. Their main file is what detection can name and give
 * a recipe for. */
static const char *file_to_read(const struct source *source)
{
    static const char *const names[] = {"MLmodel", "saved_model.pb"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *inside = arena_format(source->arena, "%s/%s", source->path, names[i]);
        if (inside && !access(inside, R_OK))
            return inside;
    }
    return source->path;
}

static bool check_options_apply(const struct source *source, const struct build_options *options,
                                enum model_format format)
{
    bool may_be_forest = format_is_forest(format) || format == FORMAT_PIPELINE;
    if (!may_be_forest && source->iterations != ITERATIONS_ALL)
        return fail(source->error, "--iterations is for boosted forests, and this is not one");
    if (source->needs_covers && format == FORMAT_ONNX_FOREST)
        return fail(source->error,
                    "--contributions: an ONNX file has no covers, which say how many "
                    "training rows reached each leaf. Pack the model that it came from");
    if (source->needs_covers && !may_be_forest)
        return fail(source->error, "--contributions is for forests, and this is not one");
    if (options->has_tolerance && !may_be_forest)
        return fail(source->error, "--tolerance is for forests, and this is not one");
    if (source->signature_path && format != FORMAT_LLVM)
        return fail(source->error, "--signature is for LLVM IR, and this is not that");
    return true;
}

static bool program_of_forest(const struct source *source, struct forest *forest,
                              const struct build_options *options, struct program *program)
{
    if (!options->has_tolerance)
        return forest_program(forest, options, source->arena, program, source->error);
    struct fixed_point fixed;
    if (!round_to_fixed_point(forest, options->tolerance, source->arena, &fixed))
        return fail_memory(source->error);
    if (fixed.obstacle && options->tolerance)
        show_note(source->notes, "--tolerance: the forest stays exact, as %s", fixed.obstacle);
    if (!forest_program(forest, options, source->arena, program, source->error))
        return false;
    program->error_bound = arena_format(source->arena, ERROR_BOUND_FORMAT, fixed.bound);
    bool is_described =
        program->error_bound &&
        (fixed.obstacle || add_fact(program, "leaf_bits", (uint64_t)fixed.bits, source->arena));
    return is_described || fail_memory(source->error);
}

static bool read_forest_program(const struct source *source, enum model_format format,
                                const struct build_options *options, struct program *program)
{
    struct forest *forest = arena_array(source->arena, 1, sizeof *forest);
    if (!forest)
        return fail_memory(source->error);
    return read_forest(source, format, forest) &&
           program_of_forest(source, forest, options, program);
}

static bool read_pipeline_program(const struct source *source, const struct build_options *options,
                                  struct program *program)
{
    struct pipeline_model model;
    if (!read_pipeline(source, &model))
        return false;
    if (model.forest)
        return program_of_forest(source, model.forest, options, program);
    if (options->has_tolerance)
        return fail(source->error, "--tolerance is for one forest, alone or behind steps that each "
                                   "work on one column, and this model is something else");
    return tensor_program(&model.graph, source, options, program);
}

bool read_model(struct source *source, const struct build_options *options, struct program *program)
{
    enum model_format format;
    if (!read_file(file_to_read(source), model_file_limit, source->arena, &source->bytes,
                   source->error) ||
        !detect_format(source, &format) || !check_options_apply(source, options, format))
        return false;
    *program = (struct program){0};
    struct tensor_model graph;
    switch (format) {
    case FORMAT_ONNX:
        return read_onnx(source, &graph) && tensor_program(&graph, source, options, program);
    case FORMAT_STABLEHLO:
        return read_stablehlo(source, &graph) && tensor_program(&graph, source, options, program);
    case FORMAT_PIPELINE:
        return read_pipeline_program(source, options, program);
    case FORMAT_LLVM:
        return llvm_ir_program(source, options, program) &&
               find_unfit_variants(program, source->arena, source->error);
    default:
        return read_forest_program(source, format, options, program);
    }
}
