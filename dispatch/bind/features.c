/* The binding itself, and the features that the host offers. */
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "binding.h"

static int compare_names(const void *left, const void *right)
{
    const struct buffer *a = left, *b = right;
    return strcmp(a->info.name, b->info.name);
}

fm_binding *fm_bind_new(void)
{
    return calloc(1, sizeof(fm_binding));
}

void fmb_keep_features(fm_binding *binding, size_t count)
{
    while (binding->n_features > count) {
        struct buffer *feature = binding->features[--binding->n_features];
        tdelete(feature, &binding->by_name, compare_names);
        free(feature);
    }
}

void fm_bind_free(fm_binding *binding)
{
    if (!binding)
        return;
    fm_bind_end_trace(binding, NULL);
    fmb_model_free(binding->model);
    fmb_keep_features(binding, 0);
    free(binding->features);
    free(binding);
}

static fm_status check_offer(const fm_binding *binding, const fm_tensor_info *offer,
                             fm_error *error)
{
    const char *name = offer->name;
    if (!name || !*name)
        return fm_fail(error, FM_ERR_ARGUMENT, "feature %zu has no name", binding->n_features);
    if (strlen(name) > FM_BIND_MAX_NAME)
        return fm_fail(error, FM_ERR_ARGUMENT, "feature '%.40s...': a name has at most %d bytes",
                       name, FM_BIND_MAX_NAME);
    if (binding->model || binding->trace)
        return fm_fail(error, FM_ERR_ARGUMENT,
                       "feature '%s': offer features before binding a model or tracing", name);
    if (binding->n_features == FM_BIND_MAX_FEATURES)
        return fm_fail(error, FM_ERR_ARGUMENT, "feature '%s': a host offers at most %d features",
                       name, FM_BIND_MAX_FEATURES);
    if (fm_bind_find(binding, name) >= 0)
        return fm_fail(error, FM_ERR_ARGUMENT, "feature '%s' is offered twice", name);
    if (offer->dtype < FM_BOOL || offer->dtype > FM_F64)
        return fm_fail(error, FM_ERR_ARGUMENT, "feature '%s': %d is not an fm_dtype", name,
                       (int)offer->dtype);
    if (offer->rank > FM_BIND_MAX_RANK || (offer->rank && !offer->shape))
        return fm_fail(error, FM_ERR_ARGUMENT, "feature '%s' needs a shape of at most %d sizes",
                       name, FM_BIND_MAX_RANK);
    for (size_t axis = 0; axis < offer->rank; axis++)
        if (offer->shape[axis] < 0)
            return fm_fail(error, FM_ERR_ARGUMENT, "feature '%s': axis %zu has a negative size",
                           name, axis);
    return FM_OK;
}

static bool make_room(fm_binding *binding)
{
    if (binding->n_features < binding->capacity)
        return true;
    size_t capacity = 2 * binding->capacity + 16;
    void *features = realloc(binding->features, capacity * sizeof(struct buffer *));
    if (!features)
        return false;
    binding->features = features;
    binding->capacity = capacity;
    return true;
}

fm_status fm_bind_offer(fm_binding *binding, const char *name, fm_dtype dtype, size_t rank,
                        const int64_t *shape, void **buffer, fm_error *error)
{
    fm_tensor_info offer = {sizeof offer, name, dtype, rank, shape};
    fm_status status = check_offer(binding, &offer, error);
    if (status != FM_OK)
        return status;
    struct buffer *feature = fmb_buffer_new(&offer, 0);
    if (!feature || !make_room(binding) || !tsearch(feature, &binding->by_name, compare_names)) {
        free(feature);
        return fm_fail(error, FM_ERR_MEMORY, "feature '%s' does not fit in memory", name);
    }
    feature->position = binding->n_features;
    binding->features[binding->n_features++] = feature;
    if (buffer)
        *buffer = feature->values;
    return FM_OK;
}

static const struct buffer *feature_at(const fm_binding *binding, size_t feature)
{
    return feature < binding->n_features ? binding->features[feature] : NULL;
}

size_t fm_bind_n_features(const fm_binding *binding)
{
    return binding->n_features;
}

fm_status fm_bind_feature(const fm_binding *binding, size_t feature, fm_tensor_info *info)
{
    return fmb_buffer_describe(feature_at(binding, feature), info);
}

ptrdiff_t fm_bind_find(const fm_binding *binding, const char *name)
{
    struct buffer key = {.info.name = name};
    struct buffer **found = tfind(&key, &binding->by_name, compare_names);
    return found ? (ptrdiff_t)(*found)->position : -1;
}

void *fm_bind_buffer(const fm_binding *binding, size_t feature)
{
    const struct buffer *buffer = feature_at(binding, feature);
    return buffer ? buffer->values : NULL;
}

size_t fm_bind_buffer_size(const fm_binding *binding, size_t feature)
{
    const struct buffer *buffer = feature_at(binding, feature);
    return buffer ? buffer->bytes : 0;
}
