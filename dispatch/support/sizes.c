#include "dispatch/support/sizes.h"

#include <inttypes.h>

#include "fatmodel_error.h"

void sizes_omit(int64_t *sizes)
{
    for (size_t i = 0; i < FM_MAX_SIZES; i++)
        sizes[i] = FM_SIZE_OMITTED;
}

size_t sizes_take(int64_t *sizes, size_t rank, const int64_t *wanted, const int64_t *shape)
{
    for (size_t axis = 0; axis < rank; axis++) {
        size_t index = FM_SIZE_INDEX(wanted[axis]);
        if (index < FM_MAX_SIZES && sizes[index] == FM_SIZE_OMITTED)
            sizes[index] = shape[axis];
        if (shape[axis] != fms_size_at(wanted[axis], sizes))
            return axis;
    }
    return rank;
}

/* A refused call still works out each formula, so this can compare them with what was given. */
static void explain(const fm_model *model, const int64_t *given, const int64_t *found,
                    fm_error *error)
{
    fm_size_info info = {.size = sizeof info};
    fm_set_error(error, FM_ERR_ARGUMENT, "the model does not take inputs of these sizes");
    for (size_t i = 0; fm_size(model, i, &info) == FM_OK; i++) {
        int64_t value = given[i] == FM_SIZE_OMITTED ? found[i] : given[i];
        if (value < info.least || value > info.most)
            fm_set_error(error, FM_ERR_ARGUMENT,
                         "the size %s is %" PRId64 ", but the archive was packed for %" PRId64
                         " to %" PRId64,
                         info.name, value, info.least, info.most);
        else if (value != found[i] && info.formula)
            fm_set_error(error, FM_ERR_ARGUMENT,
                         "the size %s is %" PRId64 ", but must be %s, which is %" PRId64, info.name,
                         value, info.formula, found[i]);
        else
            continue;
        return;
    }
}

bool sizes_complete(const fm_model *model, int64_t *sizes, fm_error *error)
{
    if (fm_n_sizes(model) == 0) {
        sizes[0] = sizes[0] == FM_SIZE_OMITTED ? 1 : sizes[0];
        return true;
    }
    int64_t given[FM_MAX_SIZES];
    for (size_t i = 0; i < FM_MAX_SIZES; i++)
        given[i] = sizes[i];
    if (fm_complete_sizes(model, sizes) == FM_OK)
        return true;
    explain(model, given, sizes, error);
    return false;
}

const char *size_name(const fm_model *model, size_t index)
{
    fm_size_info info = {.size = sizeof info};
    return fm_size(model, index, &info) == FM_OK ? info.name : "batch";
}

struct tensor_text describe_model_tensor(const fm_model *model, const fm_tensor_info *tensor)
{
    const char *names[FM_MAX_SIZES];
    for (size_t i = 0; i < FM_MAX_SIZES; i++)
        names[i] = size_name(model, i);
    return fms_describe_sized(tensor->dtype, tensor->rank, tensor->shape, names);
}
