/* Each drives one runtime's readers over the made-up process. `version` is one of four. */
#pragma once

#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/process/made_up.h"

void read_python(unsigned version);
void read_lua(unsigned version);
void read_julia_objects(unsigned version);
void read_julia_registry(unsigned version);
void read_java(unsigned version);
void read_node(unsigned version);
void read_mono(unsigned version);
