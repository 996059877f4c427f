#include "volume/disk/monitor.h"

#include <fcntl.h>
#include <libudev.h>

#include "base/memory.h"

/* The kernel's events come first, and even without udevd; udev's say that its links are in place. */
static const char *const sources[] = { "kernel", "udev" };

struct Monitor {
    struct udev *udev;
    struct udev_monitor *events[ELEMENTS(sources)];
    int mounts_fd;
};

Monitor *monitor_new(void) {
    Monitor *monitor = NEW(Monitor);

    monitor->udev = must(udev_new());
    monitor->mounts_fd = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
    for (size_t i = 0; i < ELEMENTS(sources); i++) {
        struct udev_monitor *events = udev_monitor_new_from_netlink(monitor->udev, sources[i]);
        if (events && (udev_monitor_filter_add_match_subsystem_devtype(events, "block", NULL) < 0 ||
                       udev_monitor_enable_receiving(events) < 0))
            events = udev_monitor_unref(events);
        monitor->events[i] = events;
    }
    return monitor;
}

void monitor_free(Monitor *monitor) {
    if (!monitor)
        return;
    for (size_t i = 0; i < ELEMENTS(sources); i++)
        udev_monitor_unref(monitor->events[i]);
    udev_unref(monitor->udev);
    close_fd(&monitor->mounts_fd);
    free(monitor);
}

void monitor_fill(const Monitor *monitor, struct pollfd fds[MONITOR_FDS]) {
    for (size_t i = 0; i < ELEMENTS(sources); i++)
        fds[i] = (struct pollfd){ monitor->events[i] ? udev_monitor_get_fd(monitor->events[i]) : -1, POLLIN };
    fds[ELEMENTS(sources)] = (struct pollfd){ monitor->mounts_fd, POLLPRI };
}

MonitorNews monitor_drain(Monitor *monitor, const struct pollfd fds[MONITOR_FDS]) {
    MonitorNews news = { .mounts = fds[ELEMENTS(sources)].revents != 0 };

    for (size_t i = 0; i < ELEMENTS(sources); i++) {
        struct udev_device *device = NULL;

        news.lost_events = news.lost_events || (fds[i].revents & POLLERR);
        while (fds[i].revents && (device = udev_monitor_receive_device(monitor->events[i]))) {
            strlist_add(&news.nodes, udev_device_get_devnode(device) ?: "");
            udev_device_unref(device);
        }
    }
    return news;
}
