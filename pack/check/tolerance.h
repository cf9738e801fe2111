/* How far a user's expected answers may be from ours, if the user does not say. */
#ifndef PACK_CHECK_TOLERANCE_H
#define PACK_CHECK_TOLERANCE_H

#include "pack/check/user.h"

double usual_atol(const struct signature *signature, const struct probe *probe, double rtol);

#endif
