/* Binds a model by name to the arrays of arguments such as speed=speed.npy. */
#ifndef DISPATCH_CLI_NAMED_FILES_H
#define DISPATCH_CLI_NAMED_FILES_H

#include <stdbool.h>

#include "fatmodel_bind.h"

/* Whether it has the form NAME=FILE, and is not the path of a file with = in its name. */
bool is_named_file(const char *argument);
/* For NAME=PATH, the position of that input, or else the number of inputs. */
size_t find_named_input(const fm_model *model, const char *argument, const char **path);

/* Arguments without a name come first, and feed the model's first inputs. Warns of names that the
 * model does not know. Reports a failure and returns an exit status. */
int bind_named_files(fm_binding *binding, const fm_model *model, char *const *arguments,
                     size_t count);

#endif
