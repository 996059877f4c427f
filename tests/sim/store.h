/* The store: objects in memory, behind the network. */
#pragma once

#include "world.h"

extern Store simulated_store;

void store_delete_roster(void);
