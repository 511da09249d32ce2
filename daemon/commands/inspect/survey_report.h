// What `inspect` says of a split, before the starter.
#pragma once

#include "infeed/inspect/survey.h"

// `surveyed` is the source itself, or one over some of its files.
void survey_report_print(const Source *source, const Source *surveyed, const Survey *survey);
