#include "volume/attach/decide.h"

typedef bool (*Test)(const AttachFacts *facts, const CloudDisk *disk);

PRINTF_LIKE(3)
static AttachDecision decide(AttachAction action, const CloudDisk *disk, const char *format, ...) {
    AttachDecision decision = { .action = action, .disk = disk };
    va_list args;

    va_start(args, format);
    str_vformat(decision.reason, sizeof(decision.reason), format, args);
    va_end(args);
    return decision;
}

static bool is_selected(const AttachFacts *facts, const CloudDisk *disk) {
    return disk->selected && !strlist_has(facts->claimed, disk->device);
}

static bool is_candidate(const AttachFacts *facts, const CloudDisk *disk) {
    return is_selected(facts, disk) && disk->in_zone;
}

/* A disk that this VM has stays its choice, even if the tag has gone. */
static bool is_chosen(const AttachFacts *facts, const CloudDisk *disk) {
    return str_eq(disk->device, facts->chosen) && (disk->here || is_candidate(facts, disk));
}

static bool is_shared(const AttachFacts *facts, const CloudDisk *disk) {
    return is_candidate(facts, disk) && disk->shared;
}

static bool is_ours(const AttachFacts *facts, const CloudDisk *disk) {
    return is_candidate(facts, disk) && disk->here;
}

static bool is_free(const AttachFacts *facts, const CloudDisk *disk) {
    return is_candidate(facts, disk) && disk->state == CLOUD_DISK_FREE;
}

static bool is_abandoned(const AttachFacts *facts, const CloudDisk *disk) {
    return is_candidate(facts, disk) && disk->attached_to[0] && disk->vm_is_gone;
}

static bool is_moving_here(UNUSED const AttachFacts *facts, const CloudDisk *disk) {
    return disk->here && (disk->state == CLOUD_DISK_ATTACHING || disk->state == CLOUD_DISK_DETACHING);
}

static size_t count(const AttachFacts *facts, Test test) {
    size_t total = 0;

    FOR_EACH (disk, &facts->disks)
        total += test(facts, disk);
    return total;
}

/* FNV-1a, and a last mix. It does not depend on the listing's order, which is not stable. */
static uint64_t rank(const AttachFacts *facts, const CloudDisk *disk) {
    uint64_t hash = facts->preference;

    for (const char *p = disk->device; *p; p++)
        hash = (hash ^ (unsigned char) *p) * 0x100000001b3;
    return (hash ^ (hash >> 32)) * 0x9e3779b97f4a7c15;
}

static const CloudDisk *pick(const AttachFacts *facts, Test test) {
    const CloudDisk *best = NULL;

    FOR_EACH (disk, &facts->disks)
        if (test(facts, disk) && (!best || rank(facts, disk) < rank(facts, best)))
            best = disk;
    return best;
}

static AttachDecision keep(const CloudDisk *disk) {
    if (disk->state == CLOUD_DISK_DETACHING)
        return decide(ATTACH_WAIT, NULL, "%s is being detached from this VM", disk->device);
    return decide(ATTACH_KEEP, disk, "%s is %s this VM; waiting for the disk to appear", disk->device,
                  disk->state == CLOUD_DISK_ATTACHED ? "attached to" : "being attached to");
}

static AttachDecision request(const AttachFacts *facts, const CloudDisk *disk) {
    const CloudDisk *moving = pick(facts, is_moving_here);
    bool fell_back = facts->was_accepted && str_eq(disk->device, facts->chosen);

    if (moving)
        return decide(ATTACH_WAIT, NULL, "waiting for the operation on %s to end before attaching %s",
                      moving->device, disk->device);
    return decide(ATTACH_REQUEST, disk, "attaching %s%s", disk->device,
                  fell_back ? " again, as it is still listed as free; may this VM use its encryption key?"
                            : "");
}

static AttachDecision wait_for(const AttachFacts *facts, const CloudDisk *disk) {
    size_t others = count(facts, is_candidate) - 1;
    char rest[64] = "";

    if (others > 0)
        STR_FORMAT(rest, " (nor %s free)", others == 1 ? "is the other disk" : "are the other disks");
    if (!disk->attached_to[0])
        return decide(ATTACH_WAIT, NULL, "%s is not available yet%s", disk->device, rest);
    return decide(ATTACH_WAIT, NULL, "%s is not free%s: it is %s %s", disk->device, rest,
                  disk->state == CLOUD_DISK_DETACHING ? "being detached from" : "attached to",
                  disk->attached_to);
}

static AttachDecision without_candidates(const AttachFacts *facts) {
    const CloudDisk *elsewhere = pick(facts, is_selected);

    if (elsewhere && !facts->is_pool)
        return decide(ATTACH_REFUSE, NULL, "%s is in zone %s, and this VM is not; start the VM there",
                      elsewhere->device, elsewhere->zone);
    if (elsewhere)
        return decide(ATTACH_WAIT, NULL, "no disk in this VM's zone fits %s; %s is in %s", facts->device,
                      elsewhere->device, elsewhere->zone);
    if (facts->is_pool)
        return decide(ATTACH_WAIT, NULL, "the cloud lists no unclaimed disk that fits %s", facts->device);
    return decide(facts->long_missing ? ATTACH_REFUSE : ATTACH_WAIT, NULL,
                  "the cloud lists no disk %s; check the id and the region", facts->device);
}

AttachDecision attach_decide(const AttachFacts *facts) {
    const CloudDisk *chosen = pick(facts, is_chosen), *disk = pick(facts, is_shared);

    if (disk)
        return decide(ATTACH_REFUSE, NULL,
                      "%s can be attached to several VMs at once, which would corrupt its file system; turn "
                      "Multi-Attach off",
                      disk->device);
    if (chosen && chosen->here)
        return keep(chosen);

    /* Asking for a second disk while the first request may yet show would end with two. */
    if (facts->unsettled && facts->is_pool && facts->chosen)
        return chosen && chosen->state == CLOUD_DISK_FREE
                   ? request(facts, chosen)
                   : decide(ATTACH_WAIT, NULL, "waiting to see whether this VM has got %s", facts->chosen);

    if (count(facts, is_ours) > 1)
        return decide(ATTACH_REFUSE, NULL, "%zu disks of this VM fit %s; detach all but one",
                      count(facts, is_ours), facts->device);
    if ((disk = pick(facts, is_ours)))
        return keep(disk);
    if ((disk = chosen && chosen->state == CLOUD_DISK_FREE ? chosen : pick(facts, is_free)))
        return request(facts, disk);
    if ((disk = pick(facts, is_abandoned)))
        return facts->may_detach ? decide(ATTACH_TAKE_BACK, disk, "detaching %s from %s, which is gone",
                                          disk->device, disk->attached_to)
                                 : wait_for(facts, disk);
    disk = pick(facts, is_candidate);
    return disk ? wait_for(facts, disk) : without_candidates(facts);
}
