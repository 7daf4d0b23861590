/* Loads, runs and unloads each library named, and prints where it was. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        void (*run)(void) = library ? (void (*)(void))dlsym(library, "plugin_run") : NULL;
        if (!run)
            return 1;
        run();
        printf("%p\n", (void *)run);
        dlclose(library);
    }
    return 0;
}
