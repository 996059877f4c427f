/* Nomad's process: its settings, its start, and its reload for a new certificate. */
#pragma once

#include "engine/nomad/state.h"

int nomad_check_config(const Config *config, Error *err);
int nomad_check_machine(Engine *engine, Error *err);

char *nomad_last_words(const StrList *lines);

/* With `founding`, this one start may bootstrap a cluster. */
int nomad_launch(Nomad *nomad, bool founding, Error *err);

int nomad_renew(Engine *engine, Expiry *ret, Error *err);

/* As SecretsOps.client_settings; without TLS, `ca` is NULL. */
void nomad_client_settings(const StrList *urls, const char *ca, const char *certificate, const char *key,
                           StrList *out);
