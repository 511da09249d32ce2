// Finding the splits among Parquet or Arrow files.
#pragma once

#include "infeed/inspect/search.h"

// One of the two formats if the data is in it, or else NULL. The search's own format is a guess by size.
const Format *column_files_format(const Search *search);

bool column_files_add(const Search *search, Error *error);
