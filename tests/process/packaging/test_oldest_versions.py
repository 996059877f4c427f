"""muster uses nothing that Ubuntu 22.04, RHEL 9 or Amazon Linux 2023 lacks, although it is built on none of them."""

import gzip
import os
import re

import pytest

from lab.drivers import AGENT, ROOT
from lab.vm.image import call

OLDEST_CURL = "7.76"
OLDEST_MESON = "0.61"
# By the names of the libraries' symbol versions.
OLDEST = {"GLIBC": "2.34", "LIBSYSTEMD": "249", "LIBUDEV": "249", "BLKID": "2.37", "MOUNT": "2.37",
          "JSONC": "0.14", "OPENSSL": "3.0", "ZLIB": "1.2.11"}

# Patterns for what systemd 250 to 257 added to units. An older one ignores such a line, and runs without it.
NEWER_THAN_SYSTEMD_249 = r"""
    (Condition|Assert)(\w+Pressure|Credential)= \w+CredentialEncrypted= ImportCredential= ExecSearchPath=
    RestrictFileSystems= RestrictNetworkInterfaces= TTY(Columns|Rows)= ExitType= RuntimeRandomizedExtraSec=
    ExtensionDirectories= LogFilterPatterns= OpenFile= ReloadSignal= Startup(Memory|Allowed)\w+= MemoryZSwap\w+=
    RootEphemeral= \w+ImagePolicy= MemoryKSM= MemoryPressure\w+= Restart(Steps|MaxDelaySec|Mode)= UpheldBy=
    FileDescriptorStorePreserve= DelegateSubgroup= SetLoginEnvironment= SurviveFinalKillSignal= NFTSet=
    CoredumpReceive= WantsMountsFor= BindLogSockets= PrivatePIDs= ManagedOOMMemoryPressureDurationSec=
    Type=notify-reload PrivateTmp=disconnected PrivateUsers=(self|identity) ProtectControlGroups=(private|strict)
    SystemCallFilter=.*@sandbox
""".split()


def is_newer(version, oldest):
    """Only as many parts count as `oldest` has."""
    limit = [int(part) for part in oldest.split(".")]
    return [int(part) for part in re.findall(r"\d+", version)][:len(limit)] > limit


def text_of(*patterns):
    return "\n".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern))


def test_the_program_links_to_no_newer_symbol():
    """With newer headers glibc renames strtol() and the like, which is not the source's doing."""
    symbols = re.findall(r" UND (?!__isoc23_)(\w+)@([A-Z]+)_(\d[\d._]*)", call("readelf", "-W", "--dyn-syms", AGENT))
    assert {library for _, library, _ in symbols} >= OLDEST.keys() - {"ZLIB"}
    assert [name for name, library, version in symbols if is_newer(version, OLDEST[library])] == []


def test_the_source_names_nothing_of_a_newer_libcurl():
    """An #if is no excuse: libcurl's symbols carry no version, so a package also installs beside an older one."""
    if not (table := os.environ.get("CURL_SYMBOLS")):
        pytest.skip("$CURL_SYMBOLS is not set")
    with gzip.open(table, "rt") as page:
        introduced = dict(re.findall(r"^\.IP (\w+)\nIntroduced in ([\d.]+)", page.read(), re.M))
    used = set(re.findall(r"\bCURL(?!_DISABLE_)[A-Z]*_\w+", text_of("agent/**/*.[ch]")))
    assert "CURLOPT_URL" in used and used <= introduced.keys()
    assert [name for name in used if is_newer(introduced[name], OLDEST_CURL)] == []


def test_the_program_exports_no_function():
    symbols = [line.split() for line in call("readelf", "-W", "--dyn-syms", AGENT).splitlines() if " FUNC " in line]
    assert any("curl_easy_perform" in symbol[7] for symbol in symbols)
    assert [symbol[7] for symbol in symbols if symbol[6] != "UND"] == []


def test_the_units_have_no_newer_setting():
    lines = text_of("units/*.service", "units/*.target", "units/*.conf").splitlines()
    assert "[Service]" in lines
    assert [line for line in lines if re.match("|".join(NEWER_THAN_SYSTEMD_249), line)] == []


def test_the_build_uses_no_feature_of_a_newer_meson(tmp_path):
    """meson knows when each of its features came, and warns."""
    assert f"meson_version: '>= {OLDEST_MESON}'" in text_of("meson.build")
    assert "uses feature introduced in" not in call("meson", "setup", tmp_path, ROOT, "-Dsimulator=true")
