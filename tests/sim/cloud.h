/* The cloud: its listings, its termination hook, and the receiver of the signals. */
#pragma once

#include "world.h"

extern Fleet simulated_fleet;

/* Terminates the VM once it has let the hook go, or the hook has run out. */
void cloud_give_notice(Machine *machine);
