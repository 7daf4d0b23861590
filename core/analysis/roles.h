/* The functions that the user gives a special part in a report. */
#pragma once

#include "core/base/buffer.h"

/* The patterns are borrowed. Zero gives no function a part. */
struct function_roles {
    string_vec outlined; /* globs on a function's or a module's name */
    string_vec through;  /* dispatchers, beside the known ones */
};

/* Appends text that is equal only for equal roles. */
void function_roles_append_key(const struct function_roles *roles, byte_buffer *key);

/* `name` may be NULL. */
bool function_is_outlined(const struct function_roles *roles, const char *name, const char *module);

bool function_is_gone_through(const struct function_roles *roles, const char *name);
