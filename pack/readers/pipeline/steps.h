/* scikit-learn's transformers and predictors. Each file lists the classes that it reads. */
#ifndef PACK_READERS_PIPELINE_STEPS_H
#define PACK_READERS_PIPELINE_STEPS_H

#include "pack/readers/pipeline/table.h"

/* What an estimator's methods give. A method that it lacks has no terms. */
struct answer {
    struct terms values;        /* a regressor's `predict`, or the scores of several targets */
    struct terms probabilities; /* one for each class */
    struct terms decision;      /* `decision_function` */
    struct term *choice;        /* the position of the predicted class */
    bool is_multilabel;         /* `values` are probabilities, of which several can be high */
    bool values_are_scores;     /* of a classifier, whose `predict` gives something else */
    bool in_float32;            /* as XGBoost's probabilities are */
    struct labels classes;
    bool has_threshold; /* the second class is chosen for a prediction above the threshold */
    double threshold;
    bool chooses_otherwise;     /* the probabilities do not show the class */
    const struct block *forest; /* if the answer is that forest's, with nothing after it */
};

/* The lists of names are those of releases 1.3 to 1.10. Every parameter is either read, or shows in
 * the fitted attributes, or only steers training. Lists of classes end with an empty entry. */
struct step_class {
    const char *classes, *parameters;
    struct table (*transform)(struct part p, struct table x);
    struct table (*inverse)(struct part p, struct table y); /* may be NULL */
};

struct model_class {
    const char *classes, *parameters;
    struct answer (*predict)(struct part p, struct table x);
};

extern const struct step_class composing_steps[], scaling_steps[], encoding_steps[],
    curving_steps[], mixing_steps[];
extern const struct model_class linear_models[], wrapping_models[], combining_models[];

extern const char search_classes[];

void check_model(struct part p); /* as predict_with does first */
struct table transform_with(struct part p, struct table x);
struct table invert_with(struct part p, struct table y);
struct answer predict_with(struct part p, struct table x);

/* ---- What the files share ---- */

/* Applies a Pipeline's steps before this one. */
struct table transform_up_to(struct part pipeline, size_t end, struct table x);
struct part pipeline_step(struct part pipeline, size_t index);
struct table side_by_side(struct part p, const struct table *tables, size_t count, bool is_sparse);

/* The raw column's codes as a forest of its own numbers them. */
struct term *recoded(struct part p, struct term *x, const struct labels *labels, double unseen,
                     bool unseen_is_error);

bool is_forest_part(struct part p);
/* `feature_types` is as in struct source: NULL for a forest that takes the rows themselves. */
struct forest *read_forest_part(struct part p, const char *feature_types);
struct answer forest_answer(struct part p, struct table x);
struct answer isolation_answer(struct part p, struct table x);

struct labels classes_of(struct part p);
/* The class follows the scores: one score, or one for each class. */
struct term *class_by_decision(struct maker *m, struct terms decision);
/* Lowers by a last bit what ties with the chosen class, so that this is the likeliest. */
struct terms favouring(struct maker *m, struct terms probabilities, struct term *choice);

#endif
