#pragma once

#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition)                                                                            \
    do {                                                                                            \
        if (!(condition)) {                                                                         \
            fprintf(stderr, "line %d: %s (%s)\n", __LINE__, #condition, logit_last_error());        \
            exit(1);                                                                                \
        }                                                                                           \
    } while (0)
