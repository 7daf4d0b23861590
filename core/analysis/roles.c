#include "core/analysis/roles.h"

#include "core/analysis/matching.h"

void function_roles_append_key(const struct function_roles *roles, byte_buffer *key)
{
    vec_foreach (pattern, &roles->outlined)
        buffer_printf(key, "o%zu:%s", strlen(*pattern), *pattern);
    vec_foreach (pattern, &roles->through)
        buffer_printf(key, "t%zu:%s", strlen(*pattern), *pattern);
}

bool function_is_outlined(const struct function_roles *roles, const char *name, const char *module)
{
    vec_foreach (pattern, &roles->outlined)
        if ((name && function_name_matches(name, *pattern)) ||
            module_name_matches(module, *pattern))
            return true;
    return false;
}

bool function_is_gone_through(const struct function_roles *roles, const char *name)
{
    vec_foreach (pattern, &roles->through)
        if (function_name_matches(name, *pattern))
            return true;
    return false;
}
