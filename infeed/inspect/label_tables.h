// Finding the tables that hold some images' labels or captions.
#pragma once

#include "infeed/inspect/search.h"

// By its name.
bool label_tables_may_be(const DataFile *file);

// The listed files that may be tables, up to a limit.
Files label_tables_list(const Search *search);

// Adds a split for each of the search's tables whose rows name these images, and returns whether there was
// one. `split` is what the images' paths call them, or NULL if they are all that there is.
//
// Splits often number their images alike, so a table first meets the split that its own path names. With
// `crosses`, one that is still left may meet another: val.csv may name images under train.
bool label_tables_add(const Search *search, const char *split, const Files *images, bool crosses);
