#include "pki/trust.h"

/* All of it must fit one object of the store, at every stage. */
#define CERTIFICATES_MAX (32 * KIB)

static const char *const stage_names[] = {
    [TRUST_ADDING] = "adding",
    [TRUST_BOTH] = "both",
    [TRUST_SWITCHING] = "switching",
    [TRUST_DROPPING] = "dropping",
};

static json_object *rotation_of(json_object *secrets) {
    return json_get_object(secrets, "rotation");
}

TrustStage trust_stage(json_object *secrets) {
    for (TrustStage stage = TRUST_ADDING; stage <= TRUST_DROPPING; stage++)
        if (str_eq(json_get_string(rotation_of(secrets), "stage"), stage_names[stage]))
            return stage;
    return TRUST_SETTLED;
}

uint64_t trust_version(json_object *secrets) {
    return json_get_u64(secrets, "trust_version");
}

bool trust_is_operators(json_object *secrets) {
    return json_get_bool(secrets, "operators_ca");
}

bool trust_exists(json_object *secrets) {
    return trust_is_operators(secrets) || json_get_string(secrets, "ca_certificate");
}

const char *trust_next(json_object *secrets) {
    return json_get_string(rotation_of(secrets), "ca_certificate");
}

const char *trust_retired(json_object *secrets) {
    return json_get_string(secrets, "retired_certificates");
}

int trust_authority(json_object *secrets, const KeyPair *operators, bool for_client, KeyPair *ret,
                    Error *err) {
    TrustStage stage = trust_stage(secrets);
    bool on_disk = trust_is_operators(secrets);
    bool new_signs = stage >= (for_client ? TRUST_BOTH : TRUST_SWITCHING);
    const char *next = trust_next(secrets);

    key_pair_clear(ret);
    if (on_disk && next) {
        auto_free char *key = key_for(next, operators->key);
        if (!key || !certificates_overlap(next, operators->certificate))
            return error_set(err, -ENOKEY, "the new CA must be in CAFile=, and its key in CAKeyFile=");
    }

    /* An old CA that is left in the operator's file must not come back. */
    ret->certificate = on_disk && stage == TRUST_SETTLED
                           ? certificates_without(operators->certificate, trust_retired(secrets))
                           : str_dup(json_get_string(secrets, "ca_certificate"));
    auto_free char *signers = new_signs ? str_dup(next) : certificates_without(ret->certificate, next);
    const char *stored = json_get_string(new_signs ? rotation_of(secrets) : secrets, "ca_key");
    ret->key = key_for(signers, on_disk ? operators->key : stored);
    if (ret->key)
        return 0;
    return error_permanent(err, -ENOKEY, "%s",
                           on_disk ? "CAFile= and CAKeyFile= do not hold the CA that the cluster uses now"
                                   : "the cluster's secrets hold no CA with its key");
}

TrustFit trust_fit(json_object *secrets, const KeyPair *authority, const char *trusted,
                   const char *certificate, time_t now) {
    TrustStage stage = trust_stage(secrets);
    const char *retired = trust_retired(secrets);

    /* Outside a rotation, what the operator does to CAFile= restarts nothing. */
    if (stage == TRUST_SETTLED)
        return certificate_expiry(retired, certificate).authority ? FILES_REFUSED
               : certificates_overlap(trusted, retired)           ? FILES_BEHIND
                                                                  : FILES_CURRENT;
    if (str_eq(trusted, authority->certificate) && authority_has_signed(authority, certificate))
        return FILES_CURRENT;

    Expiry expiry = certificate_expiry(authority->certificate, certificate);
    auto_free char *known_signer = key_for(trusted, authority->key);
    return expiry.authority && expiry.certificate > now && known_signer ? FILES_BEHIND : FILES_REFUSED;
}

static void enter(json_object *secrets, TrustStage stage) {
    json_set_string(rotation_of(secrets), "stage", stage_names[stage]);
    json_set(rotation_of(secrets), "members", json_new_array());
    if (stage != TRUST_BOTH)
        json_set_u64(secrets, "trust_version", trust_version(secrets) + 1);
}

int trust_begin(json_object *secrets, const char *trusted, const KeyPair *next, Error *err) {
    auto_free char *old = certificates_without(trusted, next->certificate);
    auto_free char *both = str_printf("%s%s", old, next->certificate);

    if (certificates_overlap(next->certificate, trust_retired(secrets)))
        return error_permanent(err, -EKEYREVOKED, "an earlier rotation has retired that CA; make a new one");
    if (strlen(both) > CERTIFICATES_MAX)
        return error_permanent(err, -EFBIG, "the old and the new CA certificates exceed 32 KiB together");

    json_object *rotation = json_set(secrets, "rotation", json_new_object());
    json_set_string(rotation, "ca_certificate", next->certificate);
    json_set_string(rotation, "ca_key", next->key);
    json_set_string(secrets, "ca_certificate", both);
    enter(secrets, TRUST_ADDING);
    return 0;
}

void trust_order_finish(json_object *secrets) {
    json_set_bool(rotation_of(secrets), "finish", true);
}

bool trust_finish_is_ordered(json_object *secrets) {
    return json_get_bool(rotation_of(secrets), "finish");
}

void trust_note_member(json_object *secrets, const char *member_id) {
    json_object *members = json_get_array(rotation_of(secrets), "members");

    json_append_string(members ?: json_set(rotation_of(secrets), "members", json_new_array()), member_id);
}

bool trust_has_member(json_object *secrets, const char *member_id) {
    JSON_FOR_EACH (member, json_get_array(rotation_of(secrets), "members"))
        if (str_eq(json_as_string(member), member_id))
            return true;
    return false;
}

static void retire_old(json_object *secrets) {
    const char *earlier = trust_retired(secrets) ?: "";
    auto_free char *old =
        certificates_without(json_get_string(secrets, "ca_certificate"), trust_next(secrets));
    auto_free char *retired = str_printf("%s%s", old, strlen(earlier) < CERTIFICATES_MAX ? earlier : "");

    json_set_string(secrets, "retired_certificates", retired);
    json_set_string(secrets, "ca_certificate", trust_next(secrets));
}

void trust_advance(json_object *secrets) {
    TrustStage stage = trust_stage(secrets);

    if (stage == TRUST_BOTH)
        json_set_string(secrets, "ca_key", json_get_string(rotation_of(secrets), "ca_key"));
    if (stage == TRUST_SWITCHING)
        retire_old(secrets);
    if (stage == TRUST_DROPPING)
        json_object_object_del(secrets, "rotation");
    else if (stage != TRUST_SETTLED)
        enter(secrets, stage + 1);
}

void trust_share(json_object *of_voters, json_object *of_workers) {
    TrustStage stage = trust_stage(of_voters);

    json_set_string(of_workers, "ca_certificate", json_get_string(of_voters, "ca_certificate"));
    if (trust_version(of_voters))
        json_set_u64(of_workers, "trust_version", trust_version(of_voters));
    if (stage != TRUST_SETTLED)
        json_set_string(json_set(of_workers, "rotation", json_new_object()), "stage", stage_names[stage]);
}
