/* Turns what the watchdog has seen of a job that hangs into the run's records. */
#pragma once

#include "comm/watchdog.h"
#include "result/record.h"

void hang_record(const struct hang *hang, struct run *run);
