#include "engine/kubernetes/services.h"

#include "base/encoding.h"
#include "engine/kubernetes/relay.h"
#include "io/process.h"
#include "roster/stamp.h"

#define FAILURE_MARK "\"command failed\" err="

static char *last_line(const StrList *lines) {
    return str_dup(lines->items[lines->count - 1]);
}

void kubernetes_init_services(Kubernetes *k) {
    static const EngineData no_data;

    k->kubelet = (Runner){ k->etcd.base.host, "the kubelet", KUBELET_UNIT, last_line, &no_data };
    k->relay = (Runner){ k->etcd.base.host, "the relay", RELAY_UNIT, last_line, &no_data };
}

bool runner_runs(const Runner *service) {
    return service->host->ops->running(service->host, service->unit, &(Error){ 0 }) != 0;
}

void kubelet_explain(Kubernetes *k, Usec now, Error *problem) {
    Host *host = k->etcd.base.host;
    auto_strlist StrList lines = { 0 };

    if (now >= k->next_journal) {
        k->next_journal = now + kubernetes_watch_every(k);
        host->ops->output(host, KUBELET_UNIT, &lines);
        const char *words = lines.count > 0 ? strstr(lines.items[lines.count - 1], FAILURE_MARK) : NULL;
        k->kubelets_failure = (Error){ 0 };
        if (words)
            error_write(&k->kubelets_failure, false, "the kubelet stops with %.400s",
                        str_after(words, FAILURE_MARK));
    }
    if (k->kubelets_failure.text[0])
        *problem = k->kubelets_failure;
}

/* Under systemd the image's own unit runs it. For `muster run`, this is what that unit would do. */
int kubelet_start(Kubernetes *k, Error *err) {
    auto_free char *program = program_find("kubelet");
    auto_free char *flags = file_read_line(KUBELET_DIRECTORY "/kubeadm-flags.env");
    auto_launch Launch launch = { 0 };

    if (!program)
        return error_permanent(err, -ENOENT, "cannot find the program kubelet; install it in the image");
    strlist_extend(&launch.argv, STRLIST(program, "--config=" KUBELET_DIRECTORY "/config.yaml",
                                         "--kubeconfig=" KUBERNETES_DIRECTORY "/kubelet.conf",
                                         "--bootstrap-kubeconfig=" BOOTSTRAP_KUBECONFIG));
    strlist_split(&launch.argv, strchr(flags ?: "", '"') ?: "", "\" ");
    strlist_addf(&launch.environment, "PATH=%s", getenv("PATH") ?: "/usr/sbin:/usr/bin");
    return runner_may_launch(&k->kubelet, err) ?: runner_launch(&k->kubelet, &launch, err);
}

static char *servers_path(const Kubernetes *k) {
    auto_free char *home = stamp_directory(k->etcd_config.data_directory);

    return path_join(home, "api-servers");
}

int relay_start(Kubernetes *k, Error *err) {
    auto_free char *path = servers_path(k);
    auto_launch Launch launch = { 0 };

    strlist_extend(&launch.argv, STRLIST("/proc/self/exe", "relay", path));
    return runner_may_launch(&k->relay, err) ?: runner_launch(&k->relay, &launch, err);
}

static void add_server(Buffer *text, const char *address, uint64_t port) {
    auto_free char *server = host_and_port(address, port);

    buffer_printf(text, "%s\n", server);
}

/* A balancer comes first, since it knows which servers are ready. Each worker begins with another voter. */
int relay_note_roster(Kubernetes *k, const Roster *roster, Error *err) {
    auto_free char *path = servers_path(k);
    auto_free char *digest = sha256_hex(k->name, strlen(k->name));
    size_t first = strtoul(digest + strlen(digest) - 4, NULL, 16) + k->relay_offset;
    auto_buffer Buffer text = { 0 };
    auto_buffer Buffer before = { 0 };
    Endpoint balancer;

    if (!roster || roster->phase != FORMED)
        return 0;
    if (kubernetes_parse_endpoint(k->config->endpoint, &balancer))
        add_server(&text, balancer.address, balancer.peer_port);
    for (size_t i = 0; i < roster->voters.count; i++) {
        const Voter *voter = &roster->voters.items[(first + i) % roster->voters.count];
        if (voter->state != VOTER_REMOVING)
            add_server(&text, voter->endpoint.address, KUBERNETES_PORT);
    }

    (void) file_read(path, MIB, &before, err);
    return str_eq(buffer_text(&before), buffer_text(&text))
               ? 0
               : file_write(path, text.data, text.size, 0600, WRITE_DURABLE, err);
}

int relay_turn(Kubernetes *k, const Roster *roster, Error *err) {
    k->relay_offset++;
    k->misled_since = 0;
    return relay_note_roster(k, roster, err) ?: runner_stop(&k->relay, err);
}
