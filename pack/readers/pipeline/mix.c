/* The steps that make each column from several. */
#include <float.h>
#include <math.h>

#include "pack/readers/pipeline/steps.h"

static struct table pca(struct part p, struct table x)
{
    x = as_numbers(p, x, TAKES_FINITE);
    size_t n_inputs = x.terms.count, count = list_length(fitted(p, "components_")) / n_inputs;
    const double *components = numbers(p, "components_", count * n_inputs);
    const double *means = numbers(p, "mean_", n_inputs);
    const double *variances = numbers(p, "explained_variance_", count);
    double *bias = NEW(p.m, count, double);
    for (size_t k = 0; k < count; k++)
        for (size_t i = 0; i < n_inputs; i++)
            bias[k] -= means[i] * components[k * n_inputs + i];
    struct table y = {through_layer(p.m, x.terms, (struct layer){count, components, bias, true}),
                      .width = x.width};
    for (size_t k = 0; k < count; k++) {
        if (flag(p, "whiten"))
            y.terms.at[k] =
                with_number(p.m, OP_DIV, y.terms.at[k], fmax(sqrt(variances[k]), DBL_EPSILON));
        y.terms.at[k] = rounded(p.m, y, y.terms.at[k]);
    }
    return y;
}

/* scikit-learn multiplies from the last factor to the first. */
static struct table polynomial(struct part p, struct table x)
{
    x = as_numbers(p, x, TAKES_FINITE);
    json_object *products = fitted(p, "products");
    struct table y = x;
    y.terms = (struct terms){0};
    for (size_t i = 0; i < list_length(products); i++) {
        struct terms factors = picked(p.m, x, entry(products, i)).terms;
        struct term *product = factors.count ? factors.at[factors.count - 1] : constant(p.m, 1);
        for (size_t k = factors.count; k-- > 1;)
            product = rounded(p.m, y, binary(p.m, OP_MUL, product, factors.at[k - 1]));
        push_term(p.m, &y.terms, product);
    }
    return y;
}

const struct step_class mixing_steps[] = {
    {"PCA",
     "iterated_power n_components n_oversamples power_iteration_normalizer svd_solver whiten",
     .transform = pca},
    {"PolynomialFeatures", "degree include_bias interaction_only order", .transform = polynomial},
    {0},
};
