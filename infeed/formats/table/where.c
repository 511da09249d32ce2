#include "infeed/formats/table/where.h"

#include <string.h>
#include <strings.h>

#include "base/log.h"

enum { MAX_VALUES_SHOWN = 12 };

typedef struct {
    int column;
    const Value *values;
    bool *occurs; // for each value
    bool has_warned;
} Condition;

static const char *cell_text(const Table *table, uint64_t row, int column) {
    TableCell cell = {0};
    return table_next_cell(table, row, column, &cell) ? cell.text : "";
}

Paths where_list_values(const Table *table, int column, size_t limit, Arena *arena) {
    Paths values = {0};
    for (uint64_t row = 0; row < table->row_count && values.count < limit; row++) {
        const char *text = cell_text(table, row, column);
        size_t known = 0;
        while (known < values.count && strcmp(values.at[known], text) != 0)
            known++;
        if (known == values.count)
            *ARENA_PUSH(arena, values.at, values.count) = arena_strdup(arena, text);
    }
    return values;
}

static bool is_well_formed(const Value *where) {
    bool ok = where->kind == VALUE_MAP && where->count > 0;
    for (size_t i = 0; ok && i < where->count; i++) {
        const Value *values = where->items[i].value;
        ok = values->kind == VALUE_SCALAR || (values->kind == VALUE_LIST && values->count > 0);
        for (size_t j = 0; ok && j < value_length(values); j++)
            ok = value_at(values, j)->kind == VALUE_SCALAR;
    }
    return ok;
}

static bool differs_in_case_or_spaces(const char *text, const char *value) {
    text += strspn(text, " \t");
    size_t length = strlen(value);
    return strncasecmp(text, value, length) == 0 && text[length + strspn(text + length, " \t")] == '\0';
}

static bool meets(const Table *table, uint64_t row, Condition *condition) {
    const char *text = cell_text(table, row, condition->column), *alike = NULL;
    bool any = false;
    for (size_t i = 0; i < value_length(condition->values); i++) {
        const char *value = value_at(condition->values, i)->text;
        if (strcmp(value, text) == 0)
            any = condition->occurs[i] = true;
        else if (differs_in_case_or_spaces(text, value))
            alike = value;
    }
    // Only a warning, since "A" and "a" may really be two classes.
    if (!any && alike && !condition->has_warned) {
        condition->has_warned = true;
        log_warning("`where` takes \"%s\" in the column \"%s\", but leaves out \"%s\", as on line %" PRId64
                    "; list both if they mean the same",
                    alike, table->columns[condition->column].name, text, table_line(table, row));
    }
    return any;
}

// A misspelt value in a list would lose its rows without a word.
static bool check_values_occur(const Table *table, const Condition *condition, Arena *arena, Error *error) {
    for (size_t i = 0; i < value_length(condition->values); i++) {
        if (condition->occurs[i])
            continue;
        Paths present = where_list_values(table, condition->column, MAX_VALUES_SHOWN + 1, arena);
        Text shown = {0};
        for (size_t j = 0; j < present.count; j++)
            text_list(&shown, j < MAX_VALUES_SHOWN ? arena_printf(arena, "\"%s\"", present.at[j]) : "...");
        return REFUSE(error, "`where` asks for \"%s\" in the column \"%s\", which holds %s",
                      value_at(condition->values, i)->text, table->columns[condition->column].name,
                      present.count ? shown.chars : "nothing");
    }
    return true;
}

bool where_select(const Table *table, const Value *where, Selection *selection, Arena *arena, Error *error) {
    if (!is_well_formed(where))
        return REFUSE(error, "where must map columns to a value or a list of values, as in {split: train}");
    Condition *conditions = arena_alloc(arena, where->count, sizeof *conditions);
    for (size_t i = 0; i < where->count; i++) {
        const Value *values = where->items[i].value;
        conditions[i] = (Condition){0, values, arena_alloc(arena, value_length(values), sizeof(bool))};
        if (!table_find_plain_column(table, where->items[i].key->text, "`where`", &conditions[i].column,
                                     arena, error))
            return false;
    }
    for (uint64_t row = 0, first = 0; row <= table->row_count; row++) {
        bool is_chosen = row < table->row_count;
        for (size_t i = 0; row < table->row_count && i < where->count; i++)
            is_chosen &= meets(table, row, &conditions[i]);
        if (is_chosen)
            continue;
        if (row > first)
            selection_add(selection, (Span){first, row - first}, arena);
        first = row + 1;
    }
    for (size_t i = 0; i < where->count; i++)
        if (!check_values_occur(table, &conditions[i], arena, error))
            return false;
    return selection->count > 0 || REFUSE(error, "no row has all that `where` asks for");
}
