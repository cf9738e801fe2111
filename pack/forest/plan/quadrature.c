/* Gauss-Legendre rules, by Newton's method on the Legendre polynomial's roots in (-1, 1). */
#include "pack/forest/plan/quadrature.h"

#include <math.h>

enum { NEWTON_STEPS = 8 }; /* each doubles the digits, and the guess has two */

struct legendre {
    double value, slope;
};

static struct legendre legendre_at(size_t degree, double x)
{
    double value = 1, before = 0;
    for (size_t i = 1; i <= degree; i++) {
        double n = (double)i, next = ((2 * n - 1) * x * value - (n - 1) * before) / n;
        before = value;
        value = next;
    }
    return (struct legendre){value, (double)degree * (before - x * value) / ((1 - x) * (1 + x))};
}

static double legendre_root(size_t degree, size_t index)
{
    /* Rounded, so that the last bits of a libm's cosine do not reach the archive. */
    double x = (float)cos(M_PI * ((double)index + 0.75) / ((double)degree + 0.5));
    for (int step = 0; step < NEWTON_STEPS; step++) {
        struct legendre at = legendre_at(degree, x);
        x -= at.value / at.slope;
    }
    return x;
}

struct quad gauss_legendre_quad(size_t n_points, size_t index)
{
    struct quad quad = {0};
    for (size_t k = 0, point = index * QUAD_POINTS; k < QUAD_POINTS; k++, point++) {
        double x = point < n_points ? legendre_root(n_points, point) : 0;
        double slope = legendre_at(n_points, x).slope;
        quad.t[k] = (1 - x) / 2;
        quad.rest[k] = (1 + x) / 2;
        quad.weight[k] = point < n_points ? 1 / ((1 - x) * (1 + x) * slope * slope) : 0;
    }
    return quad;
}
