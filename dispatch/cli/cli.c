#include "dispatch/cli/cli.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dispatch/cli/trust.h"

/* Held here, so that no command can take the options and then open without them. */
static struct trust trust;
/* From cli_inspect_to_run: later openings use its checked bytes, while it is open. */
static const fm_model *checked_archive;

enum { ALIGNMENT = 64, LEAST_NAME_WIDTH = 9, COLUMN_GAP = 2 };

__attribute__((format(printf, 2, 0))) static void say(const char *kind, const char *format,
                                                      va_list arguments)
{
    fflush(stdout);
    fprintf(stderr, "fatmodel: %s", kind);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

void cli_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say("", format, arguments);
    va_end(arguments);
}

void cli_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say("warning: ", format, arguments);
    va_end(arguments);
}

void cli_usage_error(const struct command *command, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say("", format, arguments);
    va_end(arguments);
    fprintf(stderr, "usage: fatmodel %s %s\n", command->name, command->arguments);
}

static bool store_open_option(int option, fm_options *options)
{
    switch (option) {
    case CLI_VARIANT:
        options->variant = optarg;
        return true;
    case CLI_DISABLE:
        options->disable = optarg;
        return true;
    case CLI_STRICT:
        options->strict = 1;
        return true;
    case CLI_SHA256:
        trust.sha256 = optarg;
        return true;
    case CLI_PUBLIC_KEY:
        trust.key_path = optarg;
        return true;
    case CLI_SHARED:
        options->mode = FM_MAP_SHARED;
        return true;
    default:
        return false;
    }
}

int cli_next_option(const struct command *command, int argc, char **argv, const char *letters,
                    const struct option *names, fm_options *options)
{
    char quiet_letters[32];
    snprintf(quiet_letters, sizeof quiet_letters, ":%s", letters);
    int option;
    do {
        option = getopt_long(argc, argv, quiet_letters, names, NULL);
        if (option == CLI_DISABLE && options && options->disable) {
            cli_usage_error(command, "give --disable once, with commas between the features");
            return '?';
        }
        if ((option == CLI_SHA256 && trust.sha256) ||
            (option == CLI_PUBLIC_KEY && trust.key_path)) {
            cli_usage_error(command, "give --sha256 and --public-key at most once each");
            return '?';
        }
    } while (options && store_open_option(option, options));
    if (option == ':')
        cli_usage_error(command, "%s needs a value", argv[optind - 1]);
    else if (option == '?' && optopt > 0 && optopt < CLI_VARIANT)
        cli_usage_error(command, "unknown option -%c", optopt);
    else if (option == '?')
        cli_usage_error(command, "unknown option %s", argv[optind - 1]);
    return option == ':' ? '?' : option;
}

int cli_report(const fm_error *error)
{
    cli_error("%s", error->message);
    if (error->status == FM_ERR_ARGUMENT)
        return CLI_USAGE;
    return error->status == FM_ERR_NO_VARIANT ? CLI_NO_VARIANT : CLI_FAILED;
}

static int open_checked(const char *path, fm_options options, fm_model **model)
{
    if (options.mode == FM_MAP_SHARED) {
        cli_error(
            "--shared excludes --sha256 and --public-key: the file could change once checked");
        return CLI_USAGE;
    }
    struct mapping copy = {0};
    fm_error error = {.size = sizeof error};
    size_t size = 0;
    int status = checked_archive ? CLI_DONE : trust_read(&trust, path, &copy, &size);
    const void *bytes = checked_archive ? fm_archive_bytes(checked_archive, &size) : copy.bytes;
    options.strict = 1;
    if (status == CLI_DONE && fm_open_memory(bytes, size, &options, model, &error) != FM_OK)
        status = cli_report(&error);
    fmi_unmap(&copy);
    return status;
}

int cli_inspect_to_run(const char *path, const fm_options *options, fm_model **model)
{
    if (!trust.sha256 && !trust.key_path)
        return cli_inspect(path, model);
    fm_options keeping = *options;
    keeping.keep_archive = 1;
    int status = open_checked(path, keeping, model);
    checked_archive = *model;
    return status;
}

int cli_open(const char *path, const fm_options *options, fm_model **model)
{
    if (trust.sha256 || trust.key_path)
        return open_checked(path, *options, model);
    fm_error error = {.size = sizeof error};
    if (fm_open(path, options, model, &error) != FM_OK)
        return cli_report(&error);
    if (fm_fallback_reason(*model))
        cli_warn("%s: %s; falling back to %s", path, fm_fallback_reason(*model),
                 fm_variant(*model));
    return CLI_DONE;
}

int cli_inspect(const char *path, fm_model **model)
{
    const fm_options options = {.size = sizeof options, .mode = FM_MAP_SHARED, .keep_archive = 1};
    fm_error error = {.size = sizeof error};
    return fm_inspect(path, &options, model, &error) == FM_OK ? CLI_DONE : cli_report(&error);
}

double cli_error_bound(const fm_model *model)
{
    const char *text = fm_metadata(model, "error_bound");
    double bound = text ? strtod(text, NULL) : 0;
    return isfinite(bound) ? bound : 0;
}

int cli_variant_width(const fm_model *archive)
{
    const fm_host any_host = {.size = sizeof any_host};
    fm_variant_info info = {.size = sizeof info};
    size_t width = LEAST_NAME_WIDTH;
    for (size_t i = 0; fm_explain(archive, &any_host, i, &info) == FM_OK; i++)
        if (strlen(info.name) > width)
            width = strlen(info.name);
    return (int)width + COLUMN_GAP;
}

void *cli_aligned(size_t size)
{
    void *memory = NULL;
    return posix_memalign(&memory, ALIGNMENT, size ? size : 1) == 0 ? memory : NULL;
}
