#include "daemon/service/state.h"

#include <string.h>

PipelineTotals *state_totals(ServiceState *service, const char *name) {
    for (size_t i = 0; i < service->pipeline_totals_count; i++)
        if (strcmp(service->pipeline_totals[i]->name, name) == 0)
            return service->pipeline_totals[i];
    PipelineTotals *totals = ARENA_NEW(&service->arena, PipelineTotals);
    totals->name = arena_strdup(&service->arena, name);
    return *ARENA_PUSH(&service->arena, service->pipeline_totals, service->pipeline_totals_count) = totals;
}
