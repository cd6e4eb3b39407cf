/* The errors of CUDA and HIP that do not mean a faulty GPU. */
#pragma once

#include <stdbool.h>

struct runtime_error {
    const char *name;
    bool is_of_build; /* other programs may run well on that node, so nothing is blamed */
    const char *action;
};

bool runtime_error_is_lack_of_memory(const char *message);

/* The one that a message names, or NULL. A back end gives an error's name in brackets. */
const struct runtime_error *runtime_error_in(const char *message);
