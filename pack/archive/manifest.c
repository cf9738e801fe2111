/* The manifest is for a person who has only tar. No program reads it. */
#include <json-c/json.h>
#include <string.h>

#include "fatmodel_archive.h"
#include "pack/archive/members.h"

static void add_text(json_object *object, const char *key, const char *text)
{
    json_object_object_add(object, key, text ? json_object_new_string(text) : NULL);
}

static json_object *describe_tensors(const struct tensor_spec *specs, size_t count)
{
    json_object *list = json_object_new_array();
    for (size_t i = 0; i < count; i++) {
        json_object *tensor = json_object_new_object(), *shape = json_object_new_array();
        for (size_t axis = 0; axis < specs[i].rank; axis++)
            json_object_array_add(shape, json_object_new_int64(specs[i].shape[axis]));
        add_text(tensor, "name", specs[i].name);
        add_text(tensor, "dtype", fm_dtype_name(specs[i].dtype));
        json_object_object_add(tensor, "shape", shape);
        json_object_array_add(list, tensor);
    }
    return list;
}

static json_object *describe_variants(const struct archive_contents *contents)
{
    json_object *list = json_object_new_array();
    for (size_t i = 0; i < contents->n_variants; i++) {
        const struct archive_variant *variant = &contents->variants[i];
        json_object *entry = json_object_new_object(), *needs = json_object_new_array();
        for (size_t bit = 0; fm_cpu_feature_name(bit); bit++)
            if (variant->needs >> bit & 1)
                json_object_array_add(needs, json_object_new_string(fm_cpu_feature_name(bit)));
        add_text(entry, "name", variant->name);
        add_text(entry, "arch", fm_arch_name(variant->arch));
        json_object_object_add(entry, "needs", needs);
        json_object_array_add(list, entry);
    }
    return list;
}

static json_object *describe_metadata(const struct metadata *metadata)
{
    json_object *object = json_object_new_object();
    for (size_t i = 0; i < metadata->count; i++)
        add_text(object, metadata->entries[i].key, metadata->entries[i].value);
    return object;
}

static json_object *describe(const struct archive_contents *contents)
{
    const struct program *program = contents->program;
    const struct signature *s = &program->signature;
    json_object *root = json_object_new_object(), *facts = json_object_new_object();
    for (size_t i = 0; i < program->n_facts; i++)
        json_object_object_add(facts, program->facts[i].name,
                               json_object_new_uint64(program->facts[i].value));
    json_object_object_add(root, "format", json_object_new_int(FM_FORMAT_VERSION));
    add_text(root, "packer", "fatmodel " FM_VERSION);
    add_text(root, "library", s->library);
    add_text(root, "objective", s->objective);
    json_object_object_add(root, "facts", facts);
    json_object_object_add(root, "metadata", describe_metadata(&program->metadata));
    json_object_object_add(root, "same_bits", json_object_new_boolean(program->same_bits));
    json_object_object_add(root, "inputs", describe_tensors(s->inputs, s->n_inputs));
    json_object_object_add(root, "outputs", describe_tensors(s->outputs, s->n_outputs));
    json_object_object_add(root, "variants", describe_variants(contents));
    return root;
}

bool encode_manifest(const struct archive_contents *contents, struct arena *arena,
                     struct bytes *member, struct error *error)
{
    json_object *root = describe(contents);
    const char *json = json_object_to_json_string_ext(
        root, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE);
    char *text = json ? arena_format(arena, "%s\n", json) : NULL;
    json_object_put(root);
    if (!text)
        return fail_memory(error);
    *member = (struct bytes){(unsigned char *)text, strlen(text)};
    return true;
}
