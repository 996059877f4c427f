/* The store, and what can befall it. */
#pragma once

#include "world.h"

extern Store simulated_store;

/* Deletes each object whose key starts so. */
void store_delete(const char *prefix);

/* To any of its earlier versions. */
void store_roll_roster_back(void);

bool store_has(const char *prefix);
