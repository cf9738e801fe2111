#include <stdlib.h>
#include <string.h>

#include "dispatch/cli/cli.h"
#include "dispatch/cli/named_files.h"
#include "dispatch/cli/tensor_files.h"
#include "dispatch/support/crew.h"
#include "dispatch/support/folder.h"
#include "dispatch/support/output_file.h"
#include "dispatch/support/sizes.h"
#include "fatmodel_error.h"

enum { OPTION_TRACE = CLI_FIRST_OPTION, OPTION_THREADS };

struct request {
    fm_model *model;
    char **inputs;
    size_t n_inputs, n_threads;
    const char *folder, *trace;
};

struct result {
    struct npy_array array;
    char *path;
};

static bool allocate_result(const fm_tensor_info *info, const int64_t *sizes,
                            struct npy_array *array)
{
    if (info->rank > NPY_MAX_RANK)
        return false;
    *array = (struct npy_array){.dtype = info->dtype, .rank = info->rank};
    for (size_t axis = 0; axis < info->rank; axis++)
        array->shape[axis] = fms_size_at(info->shape[axis], sizes);
    array->count = fms_count_values(info->rank, array->shape, 0);
    array->data = cli_aligned(fms_bytes_at(info->dtype, info->rank, info->shape, sizes));
    return array->data != NULL;
}

static int compute(const struct request *request, struct tensor_files *inputs,
                   struct result *results)
{
    const fm_model *model = request->model;
    fm_error error = {.size = sizeof error};
    if (!sizes_complete(model, inputs->sizes, &error))
        return cli_fail("%s", error.message);
    size_t n_results = fm_n_output_tensors(model);
    void **outputs = (void **)calloc(n_results + 1, sizeof *outputs);
    void *scratch = cli_aligned(fm_scratch_size(model));
    fm_status status = outputs && scratch ? FM_OK : FM_ERR_MEMORY;
    for (size_t i = 0; i < n_results && status == FM_OK; i++) {
        fm_tensor_info info = {.size = sizeof info};
        fm_output_tensor(model, i, &info);
        if (!allocate_result(&info, inputs->sizes, &results[i].array))
            status = FM_ERR_MEMORY;
        outputs[i] = results[i].array.data;
    }
    struct crew *crew = request->n_threads > 1 ? crew_new(model, request->n_threads) : NULL;
    fm_team *team = crew_begin(crew);
    if (status == FM_OK)
        status = fm_run_sized(model, inputs->values, outputs, inputs->sizes, scratch,
                              fm_scratch_size(model), team);
    crew_end(team);
    crew_free(crew);
    free(scratch);
    free((void *)outputs);
    return status == FM_OK ? CLI_DONE : cli_fail("cannot run: %s", fm_status_text(status));
}

static bool write_result(struct result *result, struct output_file *file, const char *folder,
                         size_t index, fm_error *error)
{
    if (asprintf(&result->path, "%s/output_%zu.npy", folder, index) < 0) {
        result->path = NULL;
        (void)fm_fail_memory(error);
        return false;
    }
    if (!output_open(file, result->path, OUTPUT_RESULTS, error))
        return false;
    const struct npy_array *array = &result->array;
    fms_npy_write_header(file->stream, array->dtype, array->rank, array->shape);
    fwrite(array->data, fm_dtype_size(array->dtype), array->count, file->stream);
    return output_finish(file, error);
}

/* No file gets its name until all are on the disk. */
static int write_results(struct result *results, size_t count, const char *folder)
{
    struct output_file *files = calloc(count + 1, sizeof *files);
    if (!files)
        return cli_fail("out of memory");
    fm_error error = {.size = sizeof error};
    bool written = folder_make(folder, &error);
    for (size_t i = 0; written && i < count; i++)
        written = write_result(&results[i], &files[i], folder, i, &error);
    written = written && output_publish(files, count, &error);
    for (size_t i = count; i-- > 0;)
        output_release(&files[i]);
    free(files);
    return written ? CLI_DONE : cli_report(&error);
}

static int compute_by_position(const struct request *request, struct result *results)
{
    struct tensor_files inputs;
    int status = tensor_files_read(&inputs, request->model, request->inputs, request->n_inputs);
    if (status == CLI_DONE)
        status = compute(request, &inputs, results);
    tensor_files_release(&inputs);
    return status;
}

static int run_binding(fm_binding *binding, const char *trace, struct result *results)
{
    fm_error error = {.size = sizeof error};
    if (trace && fm_bind_begin_trace(binding, trace, &error) != FM_OK)
        return cli_fail("%s", error.message);
    fm_status status = fm_bind_run(binding);
    if (status != FM_OK)
        return cli_fail("cannot run: %s", fm_status_text(status));
    if (trace && fm_bind_end_trace(binding, &error) != FM_OK)
        return cli_fail("%s", error.message);
    for (size_t i = 0; i < fm_bind_n_outputs(binding); i++) {
        fm_tensor_info info = {.size = sizeof info};
        if (fm_bind_output(binding, i, &info) != FM_OK ||
            !allocate_result(&info, (int64_t[FM_MAX_SIZES]){0}, &results[i].array))
            return cli_fail("out of memory");
        memcpy(results[i].array.data, fm_bind_output_buffer(binding, i),
               fm_bind_output_size(binding, i));
    }
    return CLI_DONE;
}

static int compute_by_name(const struct request *request, struct result *results)
{
    fm_binding *binding = fm_bind_new();
    if (!binding)
        return cli_fail("out of memory");
    int status = bind_named_files(binding, request->model, request->inputs, request->n_inputs);
    if (status == CLI_DONE)
        status = run_binding(binding, request->trace, results);
    fm_bind_free(binding);
    return status;
}

static int run_to_folder(const struct request *request)
{
    size_t count = fm_n_output_tensors(request->model);
    struct result *results = calloc(count + 1, sizeof *results);
    if (!results)
        return cli_fail("out of memory");
    bool by_name = request->trace != NULL;
    /* A binding has buffers of fixed shapes, and runs on one thread. */
    bool can_bind = fm_n_sizes(request->model) == 0 && request->n_threads == 1;
    for (size_t i = 0; can_bind && i < request->n_inputs; i++)
        by_name |= is_named_file(request->inputs[i]);
    int status =
        by_name ? compute_by_name(request, results) : compute_by_position(request, results);
    if (status == CLI_DONE)
        status = write_results(results, count, request->folder);
    for (size_t i = count; i-- > 0;) {
        free(results[i].path);
        free(results[i].array.data);
    }
    free(results);
    return status;
}

static bool parse_threads(const char *text, size_t *n_threads)
{
    char *end;
    *n_threads = strtoul(text, &end, 10);
    if (!*end && *n_threads >= 1 && *n_threads <= CREW_MAX_THREADS)
        return true;
    (void)cli_usage(&run_command, "--threads takes a number from 1 to %d, not '%s'",
                    CREW_MAX_THREADS, text);
    return false;
}

static int run(int argc, char **argv)
{
    static const struct option names[] = {
        {"output", required_argument, NULL, 'o'},
        {"trace", required_argument, NULL, OPTION_TRACE},
        {"threads", required_argument, NULL, OPTION_THREADS},
        CLI_OPEN_OPTIONS,
        {0},
    };
    fm_options options = {.size = sizeof options};
    struct request request = {.n_threads = 1};
    int option = 0;
    while ((option = cli_next_option(&run_command, argc, argv, "o:", names, &options)) != -1) {
        if (option == 'o')
            request.folder = optarg;
        else if (option == OPTION_TRACE)
            request.trace = optarg;
        else if (option != OPTION_THREADS || !parse_threads(optarg, &request.n_threads))
            return CLI_USAGE;
    }
    if (optind == argc)
        return cli_usage(&run_command, "run takes an archive and its inputs");
    if (!request.folder)
        return cli_usage(&run_command, "run needs -o DIR, the folder for the outputs");
    if (strcmp(request.folder, "-") == 0 || (request.trace && strcmp(request.trace, "-") == 0))
        return cli_usage(&run_command, "run cannot write to standard output; ./- is the name -");
    fm_error error = {.size = sizeof error};
    if (!folder_can_be_used(request.folder, &error))
        return cli_report(&error);
    request.inputs = argv + optind + 1;
    request.n_inputs = (size_t)(argc - optind - 1);

    int status = cli_open(argv[optind], &options, &request.model);
    if (status == CLI_DONE)
        status = run_to_folder(&request);
    fm_close(request.model);
    return status;
}

const struct command run_command = {
    .name = "run",
    .summary = "run a tensor program on .npy files",
    .arguments = "ARCHIVE [NAME=]INPUT.npy... -o DIR [OPTION]...",
    .help = "Runs the model once and writes DIR/output_0.npy, DIR/output_1.npy and so on.\n"
            "Inputs are given in the model's order, or by name in any order. A name that the\n"
            "model does not know is ignored, with a warning. `fatmodel inspect` lists the inputs.\n"
            "\n"
            "  -o, --output DIR write the outputs here\n"
            "  --threads N      work on N threads, which gives the same bits (default 1)\n"
            "  --trace FILE     also log all inputs and outputs, as a record in a .npy "
            "file\n" CLI_OPEN_HELP,
    .run = run,
};
