#include "pack/driver/model.h"

#include <unistd.h>

#include "pack/base/file.h"
#include "pack/driver/variants.h"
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

static bool check_options_apply(const struct source *source, enum model_format format)
{
    if (!format_is_forest(format) && format != FORMAT_PIPELINE &&
        source->iterations != ITERATIONS_ALL)
        return fail(source->error, "--iterations is for boosted forests, and this is not one");
    if (source->needs_covers && format == FORMAT_ONNX_FOREST)
        return fail(source->error,
                    "--contributions: an ONNX file has no covers, which say how many "
                    "training rows reached each leaf. Pack the model that it came from");
    if (source->needs_covers && !format_is_forest(format) && format != FORMAT_PIPELINE)
        return fail(source->error, "--contributions is for forests, and this is not one");
    if (source->signature_path && format != FORMAT_LLVM)
        return fail(source->error, "--signature is for LLVM IR, and this is not that");
    return true;
}

static bool read_forest_program(const struct source *source, enum model_format format,
                                const struct build_options *options, struct program *program)
{
    struct forest *forest = arena_array(source->arena, 1, sizeof *forest);
    if (!forest)
        return fail_memory(source->error);
    return read_forest(source, format, forest) &&
           forest_program(forest, options, source->arena, program, source->error);
}

static bool read_pipeline_program(const struct source *source, const struct build_options *options,
                                  struct program *program)
{
    struct pipeline_model model;
    return read_pipeline(source, &model) &&
           (model.forest
                ? forest_program(model.forest, options, source->arena, program, source->error)
                : tensor_program(&model.graph, source, options, program));
}

bool read_model(struct source *source, const struct build_options *options, struct program *program)
{
    enum model_format format;
    if (!read_file(file_to_read(source), model_file_limit, source->arena, &source->bytes,
                   source->error) ||
        !detect_format(source, &format) || !check_options_apply(source, format))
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
