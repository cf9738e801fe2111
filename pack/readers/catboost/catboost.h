/* CatBoost's models, as JSON and as .cbm. */
#ifndef PACK_READERS_CATBOOST_CATBOOST_H
#define PACK_READERS_CATBOOST_CATBOOST_H

#include "pack/readers/common/document.h"

#define CBM_MAGIC "CBM1"

bool is_catboost(const struct document *document);
/* Each fills an empty forest, which has yet to be validated. */
bool read_catboost(const struct document *document, struct forest *forest);
bool read_cbm(const struct source *source, struct forest *forest);

#endif
