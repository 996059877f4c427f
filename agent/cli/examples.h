#pragma once

/* The last part of a command's --help. */
void examples_print(const char *verb);
