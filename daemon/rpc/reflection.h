// gRPC's standard reflection service, in both its versions.
#pragma once

#include "daemon/rpc/rpc.h"

extern const Method reflection_v1, reflection_v1alpha;
