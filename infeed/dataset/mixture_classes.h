// Keeps a label from meaning one class in one source of a mixture, and another in the next.
#pragma once

#include "infeed/dataset/mixture.h"

// Once the members are open. Sets the mixture's classes, and the members' new labels.
bool mixture_classes_settle(Mixture *mixture, Error *error);

// For a feature of whole numbers that a field reads: warns if it may be a label that could not be compared.
void mixture_classes_warn(const Mixture *mixture, const char *feature);

// Whether a feature's name suggests the numbers that its source's classes name.
bool feature_seems_label(const char *name);
