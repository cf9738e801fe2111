/* The sizes of a call, taken from the shapes of its inputs. */
#ifndef DISPATCH_SUPPORT_SIZES_H
#define DISPATCH_SUPPORT_SIZES_H

#include <stdbool.h>

#include "dispatch/support/shape.h"

/* Marks all FM_MAX_SIZES as omitted. */
void sizes_omit(int64_t *sizes);
/* Takes the sizes that one shape shows. Returns the first axis that contradicts the model or an
 * earlier shape, or else the rank. */
size_t sizes_take(int64_t *sizes, size_t rank, const int64_t *wanted, const int64_t *shape);
/* Checks the sizes and fills in the others; the message names the size at fault. */
bool sizes_complete(const fm_model *model, int64_t *sizes, fm_error *error);

const char *size_name(const fm_model *model, size_t index);
/* As "int64[batch, seq]". */
struct tensor_text describe_model_tensor(const fm_model *model, const fm_tensor_info *tensor);

#endif
