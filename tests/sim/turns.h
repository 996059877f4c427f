/* Operators who ask for maintenance and for restarts, and what must hold when they are let through. */
#pragma once

#include "world.h"

/* Some schedules get a few such wishes, up to a while after the faults. */
void turns_begin(Usec duration);

/* False while a voter that serves still holds the turn. */
bool turns_are_over(Error *why);
