#include "infeed/formats/formats.h"

#define LIST(name) &format_##name,

const Format *const formats[] = {EACH_FORMAT(LIST) NULL};
