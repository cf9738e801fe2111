/* fatmodel verify */
#include <stdio.h>
#include <stdlib.h>

#include "dispatch/cli/checks.h"
#include "dispatch/cli/cli.h"
#include "dispatch/cli/host_description.h"
#include "dispatch/support/compare.h"
#include "dispatch/support/shape.h"

#define NO_ANSWERS "the archive stores no answers to compare"

static bool compare_output(const fm_model *model, const struct stored_check *check, size_t output,
                           const char *got)
{
    fm_tensor_info tensor = {.size = sizeof tensor};
    fm_output_tensor(model, output, &tensor);
    const char *want = check->tensors[fm_n_input_tensors(model) + output];
    const char *whose = check->header.flags & FM_CHECK_FROM_USER ? "the --check data" : "the probe";
    fm_error error = {.size = sizeof error};
    if (answers_agree(tensor.dtype, got, want,
                      fms_bytes_at(tensor.dtype, tensor.rank, tensor.shape, check->sizes),
                      check->header.rtol, check->header.atol, &error))
        return true;
    cli_error("%s: on %s, output %zu: %s", fm_variant(model), whose, output, error.message);
    return false;
}

static bool replay(const fm_model *model, const struct stored_check *check)
{
    struct run_buffers buffers = {0};
    bool ok = allocate_buffers(model, check->sizes, &buffers);
    if (ok) {
        fm_status status = fm_run_sized(model, check->tensors, buffers.outputs, buffers.sizes,
                                        buffers.scratch, fm_scratch_size(model), NULL);
        if (!(ok = status == FM_OK))
            cli_error("%s: %s", fm_variant(model), fm_status_text(status));
    }
    for (size_t i = 0; ok && i < buffers.n_outputs; i++)
        ok = compare_output(model, check, i, buffers.outputs[i]);
    release_buffers(&buffers);
    return ok;
}

static bool compare_contributions(const fm_model *model, const fm_model *peer,
                                  const struct stored_check *check)
{
    fm_error error = {.size = sizeof error};
    if (!fm_n_outputs(model, FM_PREDICT_CONTRIBUTIONS) || check->sizes[0] <= 0 ||
        contributions_agree(model, peer, check->tensors[0], (size_t)check->sizes[0], &error))
        return true;
    cli_error("%s", error.message);
    return false;
}

/* Replays and counts the checks that bind `model`, which is the archive's variant at `position`. */
static bool replay_checks(const fm_model *archive, const fm_model *model, const fm_model *peer,
                          size_t position, size_t *count)
{
    fm_member_info member = {.size = sizeof member};
    bool ok = true;
    for (size_t i = 0; ok && fm_member(archive, i, &member) == FM_OK; i++) {
        if (member.kind != FM_MEMBER_CHECK)
            continue;
        struct stored_check check = {0};
        ok = read_check(archive, i, model, &check);
        if (ok && (!check.header.variants || check.header.variants >> position & 1)) {
            ok = replay(model, &check) && compare_contributions(model, peer, &check);
            ++*count;
        }
        free(check.tensors);
    }
    return ok;
}

/* The first variant that passes stays open as *peer, for the others to be compared with. */
static int verify_variant(const char *path, const fm_model *archive, fm_options options,
                          const char *name, size_t position, fm_model **peer)
{
    fm_model *model = NULL;
    size_t n_checks = 0;
    options.variant = name;
    int status = cli_open(path, &options, &model);
    if (status == CLI_DONE &&
        !replay_checks(archive, model, *peer ? *peer : model, position, &n_checks))
        status = CLI_FAILED;
    if (status == CLI_DONE && !n_checks && options.strict)
        status = cli_fail("%s: " NO_ANSWERS "; pack it with --check", name);
    const char *passed = n_checks ? "ok" : "loads; " NO_ANSWERS;
    printf("%-*s%s\n", cli_variant_width(archive), name, status == CLI_DONE ? passed : "FAILED");
    if (status == CLI_DONE && !*peer)
        *peer = model;
    else
        fm_close(model);
    return status;
}

static void print_not_run(const fm_model *archive, const fm_variant_info *info)
{
    printf("%-*snot run: ", cli_variant_width(archive), info->name);
    if (info->fit == FM_FIT_OTHER_ARCH) {
        printf("it is for %s", fm_arch_name(info->arch));
    } else if (info->fit == FM_FIT_LACKS_FEATURES) {
        printf("this host lacks ");
        print_features(info->lacks, false, ", ");
    } else {
        printf("it needs a newer loader");
    }
    putchar('\n');
}

static int verify_variants(const char *path, const fm_model *archive, const fm_options *options)
{
    struct described_host live = {.origin = HOST_LIVE};
    fm_variant_info info = {.size = sizeof info};
    fm_error error = {.size = sizeof error};
    fm_model *peer = NULL;
    size_t best;
    int status = host_describe(&live, options);
    if (status != CLI_DONE)
        return status;
    if (fm_select(archive, &live.host, options->variant, &best, &error) != FM_OK) {
        cli_error("%s: %s", path, error.message);
        return CLI_NO_VARIANT;
    }
    for (size_t i = 0; fm_explain(archive, &live.host, i, &info) == FM_OK; i++) {
        if (options->variant && i != best)
            continue;
        if (info.fit != FM_FITS)
            print_not_run(archive, &info);
        else if (verify_variant(path, archive, *options, info.name, i, &peer) != CLI_DONE)
            status = CLI_FAILED;
    }
    fm_close(peer);
    return status;
}

static int verify_members(const char *path, const fm_model *archive)
{
    fm_member_info member = {.size = sizeof member};
    fm_error error = {.size = sizeof error};
    size_t n_whole = 0, size = 0;
    for (size_t i = 0; fm_member(archive, i, &member) == FM_OK; i++)
        if (fm_check_member(archive, i, &error) == FM_OK)
            n_whole++;
        else
            cli_error("%s: %s", path, error.message);
    printf("%-*s%zu of %zu match their hashes\n", cli_variant_width(archive), "members", n_whole,
           fm_n_members(archive));
    if (n_whole != fm_n_members(archive))
        return CLI_FAILED;
    fm_archive_bytes(archive, &size);
    if (size - (member.offset + member.length) < (size_t)2 * FM_TAR_BLOCK ||
        size % FM_TAR_BLOCK != 0)
        cli_warn("%s: the file's end, past the last member, was cut or added to", path);
    return CLI_DONE;
}

static int run_verify(int argc, char **argv)
{
    static const struct option names[] = {CLI_OPEN_OPTIONS, {0}};
    fm_options options = {.size = sizeof options};
    if (cli_next_option(&verify_command, argc, argv, "", names, &options) != -1)
        return CLI_USAGE;
    if (argc - optind != 1)
        return cli_usage(&verify_command, "verify takes one archive");
    const char *path = argv[optind];
    fm_model *archive = NULL;
    int status = cli_inspect_to_run(path, &options, &archive);
    if (status == CLI_DONE)
        status = verify_members(path, archive);
    if (status == CLI_DONE)
        status = verify_variants(path, archive, &options);
    fm_close(archive);
    return status;
}

const struct command verify_command = {
    .name = "verify",
    .summary = "check an archive's hashes and answers",
    .arguments = "ARCHIVE [OPTION]...",
    .help =
        "Checks every member's hash. Then runs each variant that this host can run on the inputs\n"
        "stored at pack time, and compares the answers. With --strict, a variant for which none\n"
        "are stored is a failure.\n"
        "\n" CLI_OPEN_HELP,
    .run = run_verify,
};
