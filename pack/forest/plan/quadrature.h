#ifndef PACK_FOREST_PLAN_QUADRATURE_H
#define PACK_FOREST_PLAN_QUADRATURE_H

#include <stddef.h>

#include "variants/contributions/layout.h"

/* Quad `index` of the rule with n_points, which is exact up to degree 2 * n_points - 1. */
struct quad gauss_legendre_quad(size_t n_points, size_t index);

#endif
