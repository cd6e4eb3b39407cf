#pragma once

#include "cli/option.h"

/* As parse_real, with or without a closing %. */
status parse_percent(const struct option_row *row, const char *text, void *field,
                     struct error *err);
