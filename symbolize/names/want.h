/* How much a profile needs of a location. Lists of these have a byte for each. */
#pragma once

enum location_want {
    WANT_NOTHING,
    WANT_LINES,   /* it may get the frames of a neighbour that is at the same lines */
    WANT_ADDRESS, /* frames of its own */
};
