#include "pack/readers/common/document.h"

#include <string.h>

#include "pack/readers/common/limits.h"

bool is_tree_list_key(const char *key, size_t length)
{
    static const char *const keys[] = {"trees", "oblivious_trees"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        if (length == strlen(keys[i]) && memcmp(key, keys[i], length) == 0)
            return true;
    return false;
}

json_object *document_tree(const struct document *document, json_object *list, size_t index)
{
    json_object *entry = json_object_array_get_idx(list, index);
    uint64_t offset = json_object_get_uint64(entry);
    if (json_object_is_type(entry, json_type_int) && offset < document->source->bytes.size)
        return document->parse_tree(document->source, offset);
    error_set(document->source->error,
              "the key of the list of trees must be written without escapes");
    return NULL;
}

bool document_read_trees(const struct document *document, json_object *list, size_t n_trees,
                         bool (*read_tree)(const struct tree_source *from, struct tree *tree),
                         const void *context, struct forest *forest)
{
    const struct source *source = document->source;
    forest->n_trees = (int32_t)n_trees;
    if (!(forest->trees = arena_array(source->arena, n_trees, sizeof *forest->trees)))
        return fail_memory(source->error);
    int64_t n_nodes = 0;
    for (int32_t t = 0; t < forest->n_trees; t++) {
        struct arena scratch = {0};
        json_object *json = document_tree(document, list, (size_t)t);
        bool ok =
            json && read_tree(&(struct tree_source){json, t, &scratch, context}, &forest->trees[t]);
        json_object_put(json);
        arena_release(&scratch);
        if (!ok)
            return fail_in(source->error, "tree %d: ", t);
        if (!forest_within_limits(t + 1, n_nodes += forest->trees[t].n_nodes, source->error))
            return false;
    }
    return true;
}
