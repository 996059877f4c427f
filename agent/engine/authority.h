/* The CA that a voter issues from, and whether its engine has caught up with a rotation.
 *
 * An engine reads its CAs and takes a new key only at a start. So while it runs those files stay as they are,
 * and they are the record of how far it has come. */
#pragma once

#include "engine/ops.h"
#include "pki/certificate_files.h"
#include "pki/trust.h"

/* Offline: the key ServerNames= of an engine's section. */
int engine_check_server_names(const Section *source, const StrList *names, Error *err);

/* ca.crt, member.crt and member.key, beside the data. */
CertificateFiles engine_certificate_files(const Engine *engine);

/* As trust_authority(), with this node's CAFile= and CAKeyFile=. `engine` may be NULL. */
int engine_authority(const Engine *engine, json_object *secrets, bool for_client, KeyPair *ret, Error *err);

/* The same for a member, but trusting what its running engine trusts. */
int engine_authority_in_use(const Engine *engine, json_object *secrets, KeyPair *ret, Error *err);

int engine_trust_fit(const Engine *engine, json_object *secrets, TrustFit *ret, Error *err);

/* As MaintenanceOps.needs_restart. */
const char *engine_trust_needs_restart(Engine *engine, const Roster *roster);

/* As certificate_keep_fresh(), for this voter's own. */
int engine_keep_certificate(const Engine *engine, json_object *secrets, const CertificateOrder *order,
                            bool running, Error *err);
