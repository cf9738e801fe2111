/* fatmodel inspect */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "dispatch/cli/cli.h"
#include "dispatch/cli/host_description.h"
#include "dispatch/support/sizes.h"

enum { OPTION_JSON = CLI_FIRST_OPTION, TITLE_WIDTH = 13, MEMBER_WIDTH = 16, MAX_NAMES_SHOWN = 200 };

typedef fm_status tensor_getter(const fm_model *, size_t, fm_tensor_info *);
typedef const char *name_getter(const fm_model *, size_t);

static fm_variant_info variant_at(const fm_model *model, size_t index)
{
    const fm_host any_host = {.size = sizeof any_host};
    fm_variant_info info = {.size = sizeof info};
    fm_explain(model, &any_host, index, &info);
    return info;
}

static size_t archive_size(const fm_model *model)
{
    size_t size = 0;
    fm_archive_bytes(model, &size);
    return size;
}

static bool has_feature_names(const fm_model *model)
{
    return fm_feature_name(model, 0) != NULL;
}

/* Unicode's embeddings, overrides and isolates, which reorder the text after them. 0 for others. */
static unsigned direction_control(const char *text)
{
    if (text[0] != '\xe2' || (text[1] & 0xc0) != 0x80 || (text[2] & 0xc0) != 0x80)
        return 0;
    unsigned code = 0x2000 | (text[1] & 0x3f) << 6 | (text[2] & 0x3f);
    return (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069) ? code : 0;
}

/* A name from a model file must not drive the terminal. */
static void print_name(const char *name)
{
    for (; *name; name++) {
        unsigned direction = direction_control(name);
        if ((unsigned char)*name < ' ' || *name == '\x7f')
            printf("\\x%02x", *name);
        else if (*name == '\xc2' && ((unsigned char)name[1] & 0xe0) == 0x80) /* U+0080 to U+009F */
            printf("\\u%04x", (unsigned char)*++name);
        else if (direction)
            printf("\\u%04x", direction);
        else
            putchar(*name);
        name += direction ? 2 : 0;
    }
}

static void print_title(const char *title)
{
    printf("%-*s ", TITLE_WIDTH, title);
}

static void print_row(const char *title, const char *text)
{
    if (!text)
        return;
    print_title(title);
    print_name(text);
    putchar('\n');
}

static void print_names(const fm_model *model, const char *title, size_t count, name_getter *get)
{
    if (count == 0)
        return;
    print_title(title);
    printf("%zu", count);
    for (size_t i = 0; get && i < count && i < MAX_NAMES_SHOWN; i++) {
        fputs(i ? ", " : ": ", stdout);
        print_name(get(model, i) ? get(model, i) : "?");
    }
    puts(get && count > MAX_NAMES_SHOWN ? ", ... (--json has them all)" : "");
}

static void print_tensors(const fm_model *model, const char *kind, tensor_getter *get)
{
    fm_tensor_info tensor = {.size = sizeof tensor};
    for (size_t i = 0; get(model, i, &tensor) == FM_OK; i++) {
        char title[32];
        snprintf(title, sizeof title, "%s %zu", kind, i);
        print_title(title);
        print_name(tensor.name);
        fputs(*tensor.name ? ": " : "", stdout);
        print_name(describe_model_tensor(model, &tensor).text);
        putchar('\n');
    }
}

static void print_sizes(const fm_model *model)
{
    fm_size_info size = {.size = sizeof size};
    for (size_t i = 0; fm_size(model, i, &size) == FM_OK; i++) {
        char title[32];
        snprintf(title, sizeof title, "size %zu", i);
        print_title(title);
        print_name(size.name);
        printf(size.most == INT64_MAX ? ": from %" PRId64 : ": %" PRId64 "..%" PRId64, size.least,
               size.most);
        if (size.formula && strcmp(size.formula, size.name) != 0) {
            fputs(", which must be ", stdout);
            print_name(size.formula);
        }
        putchar('\n');
    }
}

static void print_metadata(const fm_model *model)
{
    const char *key;
    for (size_t i = 0; (key = fm_metadata_key(model, i)); i++) {
        const char *value = fm_metadata(model, key);
        print_title(i ? "" : "metadata");
        print_name(key);
        putchar('=');
        print_name(value ? value : "");
        putchar('\n');
    }
}

static void print_members(const fm_model *model)
{
    fm_member_info member = {.size = sizeof member};
    int width = MEMBER_WIDTH;
    for (size_t i = 0; fm_member(model, i, &member) == FM_OK; i++)
        if ((int)strlen(member.name) > width)
            width = (int)strlen(member.name);
    printf("\n%-*s%12s%12s  %s\n", width, "MEMBER", "OFFSET", "BYTES", "XXH3");
    for (size_t i = 0; fm_member(model, i, &member) == FM_OK; i++)
        printf("%-*s%12" PRIu64 "%12" PRIu64 "  %016" PRIx64 "\n", width, member.name,
               member.offset, member.length, member.hash);
}

static const char *variant_name(const fm_model *model, size_t index)
{
    return variant_at(model, index).name;
}

static void print_text(const fm_model *model)
{
    const char *name;
    uint64_t value;
    print_row("library", fm_library(model));
    print_row("objective", fm_objective(model));
    for (size_t i = 0; (name = fm_fact(model, i, &value)); i++) {
        print_title(name);
        printf("%" PRIu64 "\n", value);
    }
    print_names(model, "features", fm_n_features(model),
                has_feature_names(model) ? fm_feature_name : NULL);
    print_names(model, "classes", fm_n_classes(model), fm_class);
    print_row("contributions", fm_traits(model) & FM_TRAIT_CONTRIBUTIONS ? "yes" : NULL);
    print_tensors(model, "input", fm_input_tensor);
    print_tensors(model, "output", fm_output_tensor);
    print_sizes(model);
    print_title("scratch");
    printf("%zu bytes\n", fm_scratch_size(model));
    print_row("same bits",
              fm_traits(model) & FM_TRAIT_SAME_BITS
                  ? "yes, on every variant"
                  : "no: packed with --relaxed, so variants without FMA round differently");
    if (cli_error_bound(model)) {
        print_title("error bound");
        printf("raw scores are within %g of the exact ones\n", cli_error_bound(model));
    }
    print_names(model, "variants", fm_n_variants(model), variant_name);
    print_title("archive");
    printf("%zu bytes, format %u\n", archive_size(model), fm_format_version(model));
    print_metadata(model);
    print_members(model);
}

static void json_tensors(struct json *json, const fm_model *model, const char *key,
                         tensor_getter *get)
{
    fm_tensor_info tensor = {.size = sizeof tensor};
    json_open(json, key, '[');
    for (size_t i = 0; get(model, i, &tensor) == FM_OK; i++) {
        json_open(json, NULL, '{');
        json_text(json, "name", tensor.name);
        json_text(json, "dtype", fm_dtype_name(tensor.dtype));
        json_open(json, "shape", '[');
        for (size_t axis = 0; axis < tensor.rank; axis++)
            json_plain(json, NULL, "%" PRId64, tensor.shape[axis]);
        json_close(json, ']');
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void json_sizes(struct json *json, const fm_model *model)
{
    fm_size_info size = {.size = sizeof size};
    json_open(json, "sizes", '[');
    for (size_t i = 0; fm_size(model, i, &size) == FM_OK; i++) {
        json_open(json, NULL, '{');
        json_text(json, "name", size.name);
        json_text(json, "formula", size.formula);
        json_plain(json, "min", "%" PRId64, size.least);
        json_plain(json, "max", "%" PRId64, size.most);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void json_names(struct json *json, const fm_model *model, const char *key, size_t count,
                       name_getter *get)
{
    json_open(json, key, '[');
    for (size_t i = 0; i < count; i++)
        json_text(json, NULL, get(model, i));
    json_close(json, ']');
}

static void json_categories(struct json *json, const fm_model *model)
{
    json_open(json, "categories", '[');
    for (size_t feature = 0; feature < fm_n_features(model); feature++) {
        if (!(fm_feature_flags(model, feature) & FM_COLUMN_CATEGORICAL))
            continue;
        json_open(json, NULL, '{');
        json_count(json, "feature", feature);
        json_open(json, "labels", '[');
        for (size_t code = 0; code < fm_n_labels(model, feature); code++)
            json_text(json, NULL, fm_label(model, feature, code));
        json_close(json, ']');
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void json_contents(struct json *json, const fm_model *model)
{
    json_open(json, "variants", '[');
    for (size_t i = 0; i < fm_n_variants(model); i++) {
        fm_variant_info variant = variant_at(model, i);
        json_open(json, NULL, '{');
        json_text(json, "name", variant.name);
        json_text(json, "arch", fm_arch_name(variant.arch));
        json_features(json, "needs", variant.needs);
        json_close(json, '}');
    }
    json_close(json, ']');
    fm_member_info member = {.size = sizeof member};
    json_open(json, "members", '[');
    for (size_t i = 0; fm_member(model, i, &member) == FM_OK; i++) {
        json_open(json, NULL, '{');
        json_text(json, "name", member.name);
        json_count(json, "offset", member.offset);
        json_count(json, "size", member.length);
        json_hash(json, "xxh3", member.hash);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void print_json(const fm_model *model)
{
    struct json json = {0};
    const char *name;
    uint64_t value;
    json_open(&json, NULL, '{');
    json_count(&json, "format", fm_format_version(model));
    json_count(&json, "size", archive_size(model));
    json_text(&json, "library", fm_library(model));
    json_text(&json, "objective", fm_objective(model));
    json_open(&json, "facts", '{');
    for (size_t i = 0; (name = fm_fact(model, i, &value)); i++)
        json_count(&json, name, value);
    json_close(&json, '}');
    json_open(&json, "metadata", '{');
    for (size_t i = 0; (name = fm_metadata_key(model, i)); i++)
        json_text(&json, name, fm_metadata(model, name));
    json_close(&json, '}');
    json_count(&json, "n_features", fm_n_features(model));
    json_count(&json, "n_outputs", fm_n_outputs(model, 0));
    json_names(&json, model, "feature_names", has_feature_names(model) ? fm_n_features(model) : 0,
               fm_feature_name);
    json_categories(&json, model);
    json_names(&json, model, "classes", fm_n_classes(model), fm_class);
    json_tensors(&json, model, "inputs", fm_input_tensor);
    json_tensors(&json, model, "outputs", fm_output_tensor);
    if (fm_n_sizes(model))
        json_sizes(&json, model);
    json_count(&json, "scratch_size", fm_scratch_size(model));
    json_truth(&json, "same_bits", fm_traits(model) & FM_TRAIT_SAME_BITS);
    if (cli_error_bound(model))
        json_plain(&json, "error_bound", "%g", cli_error_bound(model));
    if (fm_traits(model) & FM_TRAIT_CONTRIBUTIONS)
        json_truth(&json, "contributions", true);
    json_contents(&json, model);
    json_close(&json, '}');
}

static int run_inspect(int argc, char **argv)
{
    static const struct option names[] = {{"json", no_argument, NULL, OPTION_JSON}, {0}};
    bool as_json = false;
    for (int option;
         (option = cli_next_option(&inspect_command, argc, argv, "", names, NULL)) != -1;) {
        if (option == '?')
            return CLI_USAGE;
        as_json = true;
    }
    if (argc - optind != 1)
        return cli_usage(&inspect_command, "inspect takes one archive");
    fm_model *model = NULL;
    int status = cli_inspect(argv[optind], &model);
    if (status != CLI_DONE)
        return status;
    (as_json ? print_json : print_text)(model);
    fm_error error = {.size = sizeof error};
    for (size_t i = 0; i < fm_n_members(model); i++)
        if (fm_check_member(model, i, &error) != FM_OK)
            cli_warn("%s: %s", argv[optind], error.message);
    fm_close(model);
    return CLI_DONE;
}

const struct command inspect_command = {
    .name = "inspect",
    .summary = "show what an archive holds",
    .arguments = "ARCHIVE [--json]",
    .help =
        "Shows the model's library, objective, features, classes and tensors, and the archive's\n"
        "metadata, variants and members. It runs none of the archive's code.\n"
        "\n"
        "  --json           print JSON, with category labels and each variant's needs\n",
    .run = run_inspect,
};
