/* Device= against sysfs trees and NVMe Identify pages laid out as the vendors describe them. */
#include "scratch.h"

#include "cloud/aws/selectors.h"
#include "cloud/azure/selectors.h"
#include "cloud/gce/selectors.h"
#include "volume/disk/hardware.h"
#include "volume/disk/selector.h"
#include "volume/match.h"
#include "volume/mount.h"

#define AZURE_OS "{f8b3781a-1e82-4818-a1c3-63d806ec15bb}"
#define AZURE_DATA "{f8b3781b-1e82-4818-a1c3-63d806ec15bb}"
#define CINDER_ID "01234567-89ab-cdef-0123-456789abcdef"

static const struct {
    const char *node;
    uint32_t nsid;
    uint16_t vendor;
    size_t offset;
    const char *text;
} pages[] = {
    { "/dev/nvme0n1", 0, 0x1d0f, 3072, "xvda                            " },
    { "/dev/nvme1n1", 0, 0x1d0f, 3072, "sdf                             " },
    { "/dev/nvme2n1", 0, 0x1d0f, 3072, "/dev/sdg                        " },
    { "/dev/nvme3n1", 0, 0x1d0f, 3072, "sdz" },
    { "/dev/nvme3n1", 1, 0, 384, "/dev/xvdh                       vol-0123456789abcdef3" },
    { "/dev/nvme2n1", 1, 0, 384, "vol-0123456789abcdef2" },
    { "/dev/nvme4n1", 0, 0x1b36, 3072, "sdi" },
    { "/dev/nvme5n1", 0, 0x1d0f, 3072, "sdj" },
    { "/dev/nvme6n4", 9, 0, 384, "type=data,lun=4,name=db" },
    { "/dev/nvme6n5", 10, 0, 384, "type=local,index=1" },
    { "/dev/nvme7n1", 1, 0, 384, "{\"device_name\":\"persistent-disk-0\",\"disk_type\":\"PERSISTENT\"}" },
    { "/dev/nvme7n2", 2, 0, 384, "{\"device_name\":\"data\",\"disk_type\":\"PERSISTENT\"}" },
    { "/dev/nvme7n3", 3, 0, 384, "{\"device_name\":\"cut" },
    { "/dev/nvme8n1", 1, 0, 384, "{\"device_name\":\"scratch\"}" },
};

static int identify(const char *node, uint32_t nsid, uint8_t page[NVME_PAGE_SIZE]) {
    memset(page, 0, NVME_PAGE_SIZE);
    for (size_t i = 0; i < ELEMENTS(pages); i++)
        if (str_eq(pages[i].node, node) && pages[i].nsid == nsid) {
            page[0] = pages[i].vendor & 0xff;
            page[1] = pages[i].vendor >> 8;
            memcpy(page + pages[i].offset, pages[i].text, strlen(pages[i].text));
        }
    return 0;
}

static void put_bytes(const char *directory, const char *name, const void *bytes, size_t size) {
    auto_free char *path = path_join(directory, name);
    auto_free char *parent = path_parent(path);
    Error err;

    assert_int_equal(directory_make(parent, 0755, &err), 0);
    assert_int_equal(file_write(path, bytes, size, 0644, WRITE_VOLATILE, &err), 0);
}

static void put(const char *directory, const char *name, const char *text) {
    auto_free char *line = str_printf("%-20s\n", text);

    put_bytes(directory, name, line, strlen(line));
}

/* Makes the disk's directory under `parent`, and returns its path. */
static char *add_disk(const char *sysfs, const char *parent, const char *name) {
    static unsigned minor;
    char *directory = str_printf("%s/devices/%s/%s", sysfs, parent, name);
    auto_free char *device = str_printf("%s/devices/%s", sysfs, parent);
    auto_free char *device_link = path_join(directory, "device");
    auto_free char *class = path_join(sysfs, "class/block");
    auto_free char *class_link = path_join(class, name);
    auto_free char *number = str_printf("259:%u", minor++);
    Error err;

    put(directory, "dev", number);
    put(directory, "size", "2097152");
    assert_int_equal(directory_make(class, 0755, &err), 0);
    assert_int_equal(symlink(directory, class_link), 0);
    assert_int_equal(symlink(device, device_link), 0);
    return directory;
}

static void add_plain(const char *sysfs, const char *parent, const char *name, const char *attribute,
                      const char *value) {
    auto_free char *disk = add_disk(sysfs, parent, name);

    put(disk, attribute, value);
}

static void add_nvme(const char *sysfs, const char *name, const char *nsid, const char *model,
                     const char *serial, const char *wwid) {
    auto_free char *controller = str_ndup(name, strlen("nvme0"));
    auto_free char *disk = add_disk(sysfs, controller, name);

    put(disk, "nsid", nsid);
    put(disk, "wwid", wwid ?: "nvme.1d0f-766f6c-416d617a6f6e-00000001");
    put(disk, "device/model", model);
    put(disk, "device/serial", serial);
}

typedef struct Scsi {
    const char *controller, *address, *vendor, *model, *serial;
    const char *designators;
    size_t designators_size;
} Scsi;

#define DESIGNATORS(bytes) .designators = (bytes), .designators_size = sizeof(bytes) - 1

static void put_page(const char *disk, const char *name, uint8_t code, const char *body, size_t size) {
    auto_buffer Buffer page = { 0 };

    buffer_add(&page, (uint8_t[]){ 0, code, 0, (uint8_t) size }, 4);
    buffer_add(&page, body, size);
    put_bytes(disk, name, page.data, page.size);
}

static void add_scsi(const char *sysfs, const char *name, Scsi scsi) {
    auto_free char *parent =
        str_printf("bus%c/host%c/target/%s", scsi.address[0], scsi.address[0], scsi.address);
    auto_free char *disk = add_disk(sysfs, parent, name);

    put(disk, "device/vendor", scsi.vendor ?: "Msft");
    put(disk, "device/model", scsi.model ?: "Virtual Disk");
    if (scsi.controller)
        put(disk, "../../../../device_id", scsi.controller);
    if (scsi.serial)
        put_page(disk, "device/vpd_pg80", 0x80, scsi.serial, strlen(scsi.serial));
    if (scsi.designators)
        put_page(disk, "device/vpd_pg83", 0x83, scsi.designators, scsi.designators_size);
}

static Disks list(const char *sysfs) {
    Disks disks = { 0 };
    Error err;

    assert_int_equal(disks_list(&(DiskSource){ sysfs, identify }, &disks, &err), 0);
    return disks;
}

static void assert_selects(const Disks *disks, const char *device, const char *nodes) {
    Match match = { 0 };
    Disk image = { 0 };
    Error err;

    assert_int_equal(selector_check(device, &err), 0);
    const Disk *disk = match_device(device, disks, &image, &match);
    assert_string_equal(match.nodes, nodes);
    assert_int_equal(disk != NULL, match.count == 1);
}

static void assert_identity(const Disks *disks, const char *name, const char *expected) {
    auto_free char *identity = hardware_identity(disks_find_name(disks, name));

    assert_string_equal(identity, expected);
}

static void assert_suggestions_fit(const Disks *disks) {
    FOR_EACH (disk, disks) {
        auto_strlist StrList selectors = { 0 };
        selectors_of_disk(disk, &selectors);
        FOR_EACH (selector, &selectors)
            assert_true(selector_matches(*selector, disk));
    }
}

static void ebs_volumes_go_by_attachment_name_or_id(void **state) {
    add_nvme(*state, "nvme0n1", "1", MODEL_EBS, "vol0123456789abcdef0", NULL);
    add_nvme(*state, "nvme1n1", "1", MODEL_EBS, "vol0123456789abcdef1", NULL);
    add_nvme(*state, "nvme2n1", "1", MODEL_EBS, "vol0123456789abcdef2", NULL);
    add_nvme(*state, "nvme3n1", "1", MODEL_EBS, "vol0123456789abcdef3", NULL);
    add_nvme(*state, "nvme4n1", "1", MODEL_EBS, "imitation", NULL);
    add_nvme(*state, "nvme5n1", "1", MODEL_INSTANCE_STORE, "AWS1234567890ABCDEFG", NULL);
    add_plain(*state, "vbd-1", "xvdk", "ro", "0");
    add_plain(*state, "vbd-1/xvdk", "xvdk1", "partition", "1");
    auto_disks Disks disks = list(*state);

    assert_selects(&disks, "aws:/dev/sdf", "/dev/nvme1n1");
    assert_selects(&disks, "aws:xvdf", "/dev/nvme1n1");
    assert_selects(&disks, "aws:sdg", "/dev/nvme2n1");
    assert_selects(&disks, "aws:/dev/sdh", "/dev/nvme3n1");
    assert_selects(&disks, "aws:/dev/sdz", ""); /* the namespace's name wins */
    assert_selects(&disks, "aws:/dev/sdi", ""); /* another vendor's bytes */
    assert_selects(&disks, "aws:/dev/sdj", ""); /* another model's */
    assert_selects(&disks, "aws:/dev/sdk", "/dev/xvdk");
    assert_selects(&disks, "aws:vol-0123456789abcdef2", "/dev/nvme2n1");
    assert_selects(&disks, "aws:vol-01234567", "");
    assert_selects(&disks, "aws:instance-store", "/dev/nvme5n1");
    assert_identity(&disks, "nvme1n1", "serial:vol0123456789abcdef1");
    assert_identity(&disks, "xvdk", "");
    assert_suggestions_fit(&disks);

    /* The cluster loop does without Identify. */
    auto_disks Disks unasked = { 0 };
    assert_int_equal(disks_list(&(DiskSource){ .sysfs = *state }, &unasked, &(Error){ 0 }), 0);
    assert_identity(&unasked, "nvme1n1", "serial:vol0123456789abcdef1");
}

static void a_hetzner_volume_is_known_by_either_of_its_names(void **state) {
    add_scsi(*state, "sda",
             (Scsi){ NULL, "0:0:0:0", .vendor = "QEMU", .model = "QEMU HARDDISK", .serial = "11" });
    add_scsi(*state, "sdb", (Scsi){ NULL, "0:0:0:1", .vendor = "HC", .model = "Volume", .serial = "11" });
    add_scsi(*state, "sdc",
             (Scsi){ NULL, "0:0:0:2", DESIGNATORS("\2\0\0\003112"), .vendor = "HC", .model = "Volume" });
    auto_disks Disks disks = list(*state);

    assert_selects(&disks, "hetzner:11", "/dev/sdb");
    assert_selects(&disks, "hetzner:112", "/dev/sdc");
    assert_selects(&disks, "hetzner:1", "");
}

static void an_azure_scsi_lun_is_never_the_os_or_resource_disk(void **state) {
    add_scsi(*state, "sda", (Scsi){ AZURE_OS, "0:0:0:0" });
    add_scsi(*state, "sdb", (Scsi){ AZURE_OS, "0:0:0:1" });
    add_scsi(*state, "sdc", (Scsi){ "{00000000-0000-8899-0000-000000000000}", "2:0:0:0" });
    add_scsi(*state, "sdd", (Scsi){ "{00000000-0001-8899-0000-000000000000}", "3:0:1:0" });
    add_scsi(*state, "sde", (Scsi){ AZURE_DATA, "1:0:0:10" });
    add_scsi(*state, "sdf",
             (Scsi){ AZURE_DATA, "1:0:0:0", DESIGNATORS("\1\1\0\4MSFT\1\3\0\4\x60\x02\x24\x80") });
    add_scsi(*state, "sdg", (Scsi){ NULL, "4:0:0:2" });
    auto_disks Disks disks = list(*state);

    assert_selects(&disks, "azure:lun0", "/dev/sdf");
    assert_selects(&disks, "azure:lun10", "/dev/sde");
    assert_selects(&disks, "azure:lun1", "");
    assert_selects(&disks, "azure:lun2", "");
    assert_selects(&disks, "azure:temporary", "/dev/sdb, /dev/sdd");
    assert_true(selector_expects_ntfs(disks_find_name(&disks, "sdb")) &&
                !selector_expects_ntfs(disks_find_name(&disks, "sde")));
    assert_identity(&disks, "sdf", "wwn:60022480");
    assert_suggestions_fit(&disks);
}

static void an_azure_nvme_lun_goes_by_namespace_id_not_name(void **state) {
    add_nvme(*state, "nvme6n1", "1", MODEL_AZURE_NVME, "SN: 00000", NULL);
    add_nvme(*state, "nvme6n2", "5", MODEL_AZURE_NVME, "SN: 00000", "uuid.0a0b-0c0d");
    add_nvme(*state, "nvme6n3", "2", MODEL_AZURE_NVME, "SN: 00000", NULL);
    add_nvme(*state, "nvme6n4", "9", MODEL_AZURE_NVME, "SN: 00000", NULL);
    add_nvme(*state, "nvme6n5", "10", MODEL_AZURE_NVME, "SN: 00000", NULL);
    add_nvme(*state, "nvme9n1", "2", "Microsoft NVMe Direct Disk v2", "local", NULL);
    auto_disks Disks disks = list(*state);

    assert_selects(&disks, "azure:lun0", "/dev/nvme6n3");
    assert_selects(&disks, "azure:lun3", "/dev/nvme6n2");
    assert_selects(&disks, "azure:lun4", "/dev/nvme6n4");
    assert_selects(&disks, "azure:lun7", "");
    assert_selects(&disks, "azure:lun8", "");
    assert_selects(&disks, "azure:local", "/dev/nvme9n1");
    assert_identity(&disks, "nvme6n2", "wwn:0a0b0c0d");
    assert_identity(&disks, "nvme6n3", "");
}

static void google_disks_go_by_device_name(void **state) {
    add_scsi(*state, "sda",
             (Scsi){ NULL, "0:0:1:0", "Google", "PersistentDisk", DESIGNATORS("\2\0\0\4logs") });
    add_scsi(*state, "sdb", (Scsi){ NULL, "0:0:2:0", "Google", "EphemeralDisk", DESIGNATORS("\2\0\0\3ssd") });
    add_nvme(*state, "nvme7n1", "1", MODEL_GCE_NVME, "nvme_card-pd", NULL);
    add_nvme(*state, "nvme7n2", "2", MODEL_GCE_NVME, "nvme_card-pd", "eui.00ff");
    add_nvme(*state, "nvme7n3", "3", MODEL_GCE_NVME, "nvme_card-pd", NULL);
    add_nvme(*state, "nvme8n1", "1", "nvme_card", "nvme_card", NULL);
    auto_disks Disks disks = list(*state);

    assert_selects(&disks, "gce:logs", "/dev/sda");
    assert_selects(&disks, "gce:data", "/dev/nvme7n2");
    assert_selects(&disks, "gce:ssd", "");
    assert_selects(&disks, "gce:local-ssd", "/dev/nvme8n1, /dev/sdb");
    assert_selects(&disks, "gce:local-ssd-copy", "");
    assert_selects(&disks, "gce:cut", "");
    assert_selects(&disks, "gce:scratch", "");
    assert_identity(&disks, "sda", "");
    assert_identity(&disks, "nvme7n2", "wwn:00ff");
    assert_suggestions_fit(&disks);
}

static void a_cinder_id_matches_whole_or_cut_to_twenty(void **state) {
    add_plain(*state, "virtio1", "vda", "serial", "");
    add_plain(*state, "virtio2", "vdb", "serial", "01234567-89ab-cdef-0");
    add_plain(*state, "virtio3", "vdc", "serial", "01234567-89ab");
    add_scsi(*state, "sda",
             (Scsi){ NULL, "0:0:0:1", "QEMU", "QEMU HARDDISK", "11234567-89ab-cdef-0123-456789abcdef" });
    add_scsi(
        *state, "sdb",
        (Scsi){ NULL, "0:0:0:2", "VMware", "Virtual disk",
                DESIGNATORS("\1\3\0\x10\x61\x23\x45\x67\x89\xab\xcd\xef\x01\x23\x45\x67\x89\xab\xcd\xef") });
    auto_disks Disks disks = list(*state);

    assert_selects(&disks, "openstack:" CINDER_ID, "/dev/vdb");
    assert_selects(&disks, "openstack:11234567-89ab-cdef-0123-456789abcdef", "/dev/sda");
    assert_selects(&disks, "openstack:11234567-89ab-cdef-0123-456789abcdee", "");
    assert_selects(&disks, "openstack:61234567-89ab-cdef-0123-456789abcdef", "/dev/sdb");
}

static void serials_and_wwns_match_whole_and_only_the_disks_own(void **state) {
    add_plain(*state, "virtio1", "vda", "serial", "data");
    add_plain(*state, "virtio2", "vdb", "serial", "data2");
    add_nvme(*state, "nvme9n1", "1", "Other", "data2", NULL);
    add_plain(*state, "nvme9", "nvme9c9n1", "hidden", "1");
    /* A port's name, the disk's, and one that runs past the end of the page. */
    add_scsi(*state, "sda",
             (Scsi){ NULL, "0:0:0:0", DESIGNATORS("\1\x13\0\2\x50\xaa\1\3\0\2\x50\xbb\1\3\0\x40\x50") });
    auto_disks Disks disks = list(*state);

    assert_int_equal(disks.count, 4);
    assert_selects(&disks, "serial:data", "/dev/vda");
    assert_selects(&disks, "serial:dat", "");
    assert_selects(&disks, "serial:data2", "/dev/nvme9n1, /dev/vdb");
    assert_selects(&disks, "wwn:0x50BB", "/dev/sda");
    assert_selects(&disks, "wwn:naa.50bb", "/dev/sda");
    assert_selects(&disks, "wwn:50aa", "");
}

static void assert_portable(const Disks *disks, const char *name, const char *expected) {
    auto_free char *identity = hardware_portable_identity(disks_find_name(disks, name));

    assert_string_equal(identity, expected);
}

static void a_portable_identity_never_names_a_slot_or_a_controller(void **state) {
    add_scsi(*state, "sda",
             (Scsi){ NULL, "0:0:0:1", "QEMU", "QEMU HARDDISK", DESIGNATORS("\2\0\0\013drive-scsi1") });
    add_scsi(*state, "sdb",
             (Scsi){ NULL, "0:0:0:2", "QEMU", "QEMU HARDDISK",
                     DESIGNATORS("\2\0\0\013drive-scsi2\1\3\0\2\x50\xbb") });
    add_scsi(*state, "sdc", (Scsi){ NULL, "0:0:0:3", "ATA", "QEMU HARDDISK", "QM00003" });
    add_scsi(*state, "sdd", (Scsi){ NULL, "0:0:0:4", "QEMU", "QEMU HARDDISK", CINDER_ID });
    add_plain(*state, "virtio2", "vdb", "serial", "01234567-89ab-cdef-0");
    add_scsi(*state, "sde", (Scsi){ AZURE_DATA, "1:0:0:0", DESIGNATORS("\1\3\0\4\x60\x02\x24\x80") });
    add_nvme(*state, "nvme6n2", "5", MODEL_AZURE_NVME, "SN: 00000", "uuid.0a0b-0c0d");
    add_nvme(*state, "nvme7n2", "2", MODEL_GCE_NVME, "nvme_card-pd", "eui.00ff");
    add_nvme(*state, "nvme1n1", "1", MODEL_EBS, "vol0123456789abcdef1", NULL);
    auto_disks Disks disks = list(*state);

    assert_identity(&disks, "sda", "serial:drive-scsi1"); /* as stamps have it */
    assert_portable(&disks, "sda", "");
    assert_portable(&disks, "sdb", "wwn:50bb");
    assert_portable(&disks, "sdc", "");
    assert_portable(&disks, "sdd", "serial:01234567-89ab-cdef-0");
    assert_portable(&disks, "vdb", "serial:01234567-89ab-cdef-0");
    assert_portable(&disks, "sde", "");
    assert_portable(&disks, "nvme6n2", "");
    assert_portable(&disks, "nvme7n2", "");
    assert_portable(&disks, "nvme1n1", "serial:vol0123456789abcdef1");
}

static void the_root_is_traced_through_every_layer(void **state) {
    add_plain(*state, "virtio1", "vda", "ro", "0");
    add_plain(*state, "virtio1/vda", "vda1", "partition", "1");
    add_plain(*state, "virtio1/vda", "vda2", "partition", "2");
    add_plain(*state, "virtio2", "vdb", "ro", "0");
    add_plain(*state, "virtio3", "vdc", "ro", "0");
    auto_free char *raid = add_disk(*state, "virtual", "md0");
    put(raid, "slaves/vda2", "");
    put(raid, "slaves/vdb", "");
    add_plain(*state, "virtual", "dm-0", "slaves/md0", "");
    auto_disks Disks disks = list(*state);

    disks_mark_root(&disks, disks_find_name(&disks, "dm-0")->number);
    FOR_EACH (disk, &disks)
        assert_int_equal(disk->holds_root, !str_eq(disk->name, "vdc"));
    assert_true(disks_find_name(&disks, "vda")->has_partitions);
}

TEST(mount_units_are_named_as_systemd_names_them) {
    auto_free char *name = mount_unit_name("/.srv/my data-1/a.b");

    assert_string_equal(name, "\\x2esrv-my\\x20data\\x2d1-a.b.mount");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(ebs_volumes_go_by_attachment_name_or_id),
        scratch_test(a_hetzner_volume_is_known_by_either_of_its_names),
        scratch_test(an_azure_scsi_lun_is_never_the_os_or_resource_disk),
        scratch_test(an_azure_nvme_lun_goes_by_namespace_id_not_name),
        scratch_test(google_disks_go_by_device_name),
        scratch_test(a_cinder_id_matches_whole_or_cut_to_twenty),
        scratch_test(serials_and_wwns_match_whole_and_only_the_disks_own),
        scratch_test(a_portable_identity_never_names_a_slot_or_a_controller),
        scratch_test(the_root_is_traced_through_every_layer),
        cmocka_unit_test(mount_units_are_named_as_systemd_names_them),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
