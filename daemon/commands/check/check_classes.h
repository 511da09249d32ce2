#pragma once

#include "config/config.h"

// Warns of each pipeline that gives a class another number than an earlier one does.
void check_classes(const Config *config);
