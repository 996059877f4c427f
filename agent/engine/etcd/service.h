/* etcd's process: its flags, starting it, and why it stopped. */
#pragma once

#include "engine/etcd/state.h"

int etcd_check_config(const Config *config, Error *err);
int etcd_check_machine(Engine *engine, Error *err);

char *etcd_last_words(const StrList *lines);

/* `first_start` holds the flags that found or join; NULL for a member that has data. */
int etcd_launch(Etcd *etcd, const StrList *first_start, bool unguarded, Error *err);

/* Whether the last launch of this boot was `unguarded`. */
bool etcd_guard_was_lifted(const Etcd *etcd);

/* etcdctl.env in the runtime directory. */
int etcd_write_client_environment(const Etcd *etcd, Error *err);

/* As SecretsOps.client_settings; without TLS, `ca` is NULL. */
void etcd_client_settings(const StrList *urls, const char *ca, const char *certificate, const char *key,
                          StrList *out);
